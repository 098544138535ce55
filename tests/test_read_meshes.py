import base64
import json
import struct
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from made_up_solids import area, block, meshed, textured
from PIL import Image

from surepose.errors import InputError
from surepose.geometry.poses import Pose
from surepose.io.meshes.files import mesh_files
from surepose.io.meshes.ply_writer import write_ply
from surepose.io.meshes.read import read_mesh
from surepose.mesh.surface import surface_colours

BOX = meshed(block(80, 50, 20).translate((500, -200, 30)))
RED, GREEN, BLUE, WHITE = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 255)
PICTURE = np.array([[RED, GREEN], [BLUE, WHITE]], np.uint8)
SQUARE = np.array([[0, 0, 0], [40, 0, 0], [40, 40, 0], [0, 40, 0]], float)
SQUARE_OBJ = "v 0 0 0\nv 40 0 0\nv 40 40 0\nv 0 40 0\nvt 0 0\nvt 1 0\nvt 1 1\nvt 0 1\nvn 0 0 1\n"
XYZ = "property float x\nproperty float y\nproperty float z\n"


def written(path, content):
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def exported(path, scale=1.0, kind=None):
    content = trimesh.Trimesh(BOX.vertices * scale, BOX.faces).export(
        file_type=kind or path.suffix[1:].lower()
    )
    return written(path, content)


def bounds(mesh):
    return np.array([mesh.vertices.min(0), mesh.vertices.max(0)])


def colour_at(mesh, x, y):
    for face, corners in enumerate(mesh.vertices[mesh.faces]):
        weights = np.linalg.solve(np.c_[corners[:, :2], np.ones(3)].T, [x, y, 1])
        if weights.min() >= 0:
            return tuple(np.rint(255 * surface_colours(mesh, np.array([face]), weights[None])[0]))


def shows_picture(mesh):
    return [colour_at(mesh, *xy) for xy in [(9, 30), (30, 31), (9, 10), (30, 9)]] == [RED, GREEN, BLUE, WHITE]


@pytest.mark.parametrize(
    ("name", "kind", "scale", "units"),
    [
        ("a.ply", None, 1, "mm"),
        ("a.obj", None, 0.1, "cm"),
        ("pièce 1.STL", None, 1 / 25.4, "in"),
        ("a.stl", "stl_ascii", 1e-3, "m"),
        ("a.glb", None, 1e-3, None),
        ("a.glb", None, 1, "mm"),
    ],
)
def test_every_format_gives_the_same_bare_box(tmp_path, name, kind, scale, units):
    mesh = read_mesh(exported(tmp_path / name, scale, kind), units)
    assert bounds(mesh) == pytest.approx(bounds(BOX), abs=1e-3)
    assert (len(mesh.vertices), len(mesh.faces), mesh.has_colour) == (8, 12, False)
    assert (mesh.vertices.dtype, mesh.faces.dtype) == (np.float64, np.int32)


@pytest.mark.parametrize("name", ["a.ply", "a.obj", "a.glb"])
def test_vertex_colours(tmp_path, name):
    trimesh.Trimesh(BOX.vertices, BOX.faces, vertex_colors=np.tile([200, 100, 30], (8, 1))).export(
        tmp_path / name
    )
    assert read_mesh(tmp_path / name, "mm").colours * 255 == pytest.approx(
        np.tile([200, 100, 30], (8, 1)), abs=0.01
    )


def test_an_exporters_default_grey_is_no_colour(tmp_path):
    write_ply(tmp_path / "a.ply", replace(BOX, colours=np.full((8, 3), 192 / 255)))
    assert not read_mesh(tmp_path / "a.ply", "mm").has_colour


def test_units_are_never_guessed(tmp_path):
    with pytest.raises(InputError, match=r"a\.stl.*Set `units`"):
        read_mesh(exported(tmp_path / "a.stl"), None)
    with pytest.raises(InputError, match=r"0\.08 mm across with `units` mm.*\n.*m gives 80 mm"):
        read_mesh(exported(tmp_path / "a.stl", 1e-3), "mm")
    with pytest.raises(InputError, match="80000 mm across"):
        read_mesh(exported(tmp_path / "a.glb"), None)
    for diagonal in (5, 2000):
        read_mesh(exported(tmp_path / "a.stl", diagonal / BOX.diameter), "mm")


@pytest.mark.parametrize("name", ["a.ply", "a.stl", "a.glb", "ascii.stl"])
@pytest.mark.parametrize("share", [0, 0.05, 0.5, 0.9])
def test_a_cut_file_is_refused(tmp_path, name, share):
    path = exported(tmp_path / name, kind="stl_ascii" if name == "ascii.stl" else None)
    written(path, path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError, match=name):
        read_mesh(path, "mm")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.obj", SQUARE_OBJ, "point cloud"),
        ("a.obj", SQUARE_OBJ + "f 1 2 9", "not in the file"),
        ("a.obj", SQUARE_OBJ + "v nan 0 0\nf 1 2 5", "NaN"),
        ("a.obj", SQUARE_OBJ + "v 1,5 0 0\nf 1 2 5", "decimal commas"),
        ("a.obj", "mtllib gone.mtl\nusemtl a\n" + SQUARE_OBJ + "f 1 2 3", "`gone.mtl` is missing"),
        ("a.ply", f"ply\nformat ascii 1.0\nelement vertex 1\n{XYZ}end_header\n0 0 0\n", "point cloud"),
        ("a.ply", "ply\nformat ascii 1.0\nelement face 9000000\nend_header\n", "limit is 5,000,000"),
        ("a.obj", SQUARE_OBJ + "f 0 1 2", "not in the file"),
        ("a.obj", SQUARE_OBJ + "f 1/1 2/2 3", "incomplete"),
        ("a.obj", SQUARE_OBJ + "f 1 2 3\nf 1 3", "incomplete"),
        ("a.obj", SQUARE_OBJ + "f -3 -2 -1\nv 0 0 9\nf -3 -2 -1", "absolute indices"),
        ("a.obj", SQUARE_OBJ + "v 0 0 9 1 0 0\nf 1 2 5", "colours on all"),
        ("a.fbx", "anything", "Export it as PLY"),
    ],
)
def test_bad_meshes_are_explained(tmp_path, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read_mesh(written(tmp_path / name, content), "mm")


def coloured_polygons(path, encoding, *polygons):
    header = (
        f"ply\nformat {encoding} 1.0\nelement vertex 6\n{XYZ}element face {len(polygons)}\n"
        "property list uchar int vertex_index\nproperty uchar red\nproperty uchar green\n"
        "property uchar blue\nelement edge 0\nproperty int vertex1\nproperty int vertex2\nend_header\n"
    )
    vertices = np.r_[SQUARE, [[80, 0, 0], [80, 40, 0]]]
    rows = [(len(corners), *corners, *colour) for corners, colour in zip(polygons, (RED, BLUE, GREEN))]
    if encoding == "ascii":
        return written(path, header + "".join(" ".join(map(str, row)) + "\n" for row in [*vertices, *rows]))
    faces = b"".join(struct.pack(f">B{row[0]}i3B", *row) for row in rows)
    return written(path, header.encode() + vertices.astype(">f4").tobytes() + faces)


@pytest.mark.parametrize(("encoding", "second"), [("binary_big_endian", (1, 4, 5, 2)), ("ascii", (1, 4, 2))])
def test_ply_with_polygons_and_face_colours(tmp_path, encoding, second):
    mesh = read_mesh(coloured_polygons(tmp_path / "a.ply", encoding, (0, 1, 2, 3), second), "mm")
    assert (colour_at(mesh, 39, 5), colour_at(mesh, 41, 5)) == (RED, BLUE)


@pytest.mark.parametrize("others", [[(1, 4, 2)], [(1, 4, 2), (0, 1, 4, 5, 3)]])
def test_binary_ply_with_mixed_polygons_is_refused(tmp_path, others):
    with pytest.raises(InputError, match="triangles only"):
        read_mesh(coloured_polygons(tmp_path / "a.ply", "binary_big_endian", (0, 1, 2, 3), *others), "mm")


def test_ascii_ply_is_refused_wherever_it_is_cut(tmp_path):
    path = coloured_polygons(tmp_path / "a.ply", "ascii", (0, 1, 2, 3), (1, 4, 5, 2))
    content = path.read_bytes()
    for length in range(len(content)):
        with pytest.raises(InputError):
            read_mesh(written(path, content[:length]), "mm")


@pytest.mark.parametrize("name", ["a.ply", "a.obj", "a.stl"])
def test_text_keeps_double_precision(tmp_path, name):
    corners = SQUARE[:3] + 1e7 / 3
    a, b, c = (" ".join(map(str, corner)) for corner in corners.tolist())
    text = {
        "a.ply": f"ply\nformat ascii 1.0\nelement vertex 3\n{XYZ}element face 1\n"
        f"property list uchar int vertex_indices\nend_header\n{a}\n{b}\n{c}\n3 0 1 2\n",
        "a.obj": f"v\t{a}\n  v {b}\nv {c}\nf\t1 2 3",
        "a.stl": f"solid pièce\nfacet normal 0 0 1\nouter loop\nvertex {a}\nvertex {b}\nvertex {c}\n"
        "endloop\nendfacet\nendsolid",
    }[name]
    mesh = read_mesh(written(tmp_path / name, "\ufeff" + text), "mm")
    assert np.array_equal(mesh.vertices[mesh.faces[0]], corners)


def test_obj_faces_with_as_many_numbers_but_other_forms(tmp_path):
    text = SQUARE_OBJ + "v 80 0 0\nv 80 40 0\nv 0 0 9\nf 1/1 2/2 7/3\nf 1 2 5 6 3 4\n"
    assert area(read_mesh(written(tmp_path / "a.obj", text), "mm")) == pytest.approx(180 + 3200)


def test_ply_with_texture_coordinates_on_its_faces(tmp_path):
    text = (
        f"\ufeffply\nformat ascii 1.0\ncomment TextureFile my label.png\n\nelement vertex 4\n{XYZ}"
        "element face 1\n"
        "property list uchar int vertex_indices\nproperty list uchar float texcoord\nend_header\n"
        "0 0 0\n40 0 0\n40 40 0\n0 40 0\n\n4 0 1 2 3 8 0 0 1 0 1 1 0 1\n"
    )
    path = written(tmp_path / "a.ply", text.replace("\n", "\r\n"))
    with pytest.raises(InputError, match=r"texture `my label\.png` is missing"):
        read_mesh(path, "mm")
    assert mesh_files(path) == [path]
    Image.fromarray(PICTURE).save(tmp_path / "my label.png")
    assert shows_picture(read_mesh(path, "mm"))
    assert mesh_files(path) == [path, tmp_path / "my label.png"]


def test_obj_with_several_materials_as_saved_on_windows(tmp_path):
    Image.fromarray(PICTURE).save(tmp_path / "label.png")
    library = written(
        tmp_path / "my part.mtl",
        "\ufeffnewmtl print\r\n\tKd 0 0 0\r\n\tmap_Kd -bm 1 -s 1 1 1 C:\\Users\\me\\Label.PNG\r\n"
        "newmtl Material #2\r\nKd 0 1 0\r\n",
    )
    text = (
        f"\ufeffmtllib my part.mtl\n{SQUARE_OBJ}usemtl print\nf 1/1/1 2/2/1 3/3/1\nf 1/1 3/3 \\\n4/4\n"
        "v 80 0 0 # tip\nusemtl Material #2\nf 2//1 -1//1 3//1\n"
    )
    path = written(tmp_path / "a.obj", text.replace("\n", "\r\n"))
    mesh = read_mesh(path, "mm")
    assert shows_picture(mesh) and colour_at(mesh, 50, 5) == GREEN
    assert [file.name.lower() for file in mesh_files(path)] == [path.name, library.name, "label.png"]


def test_a_concave_polygon_keeps_its_outline(tmp_path):
    outline = [(30, 0), (30, 30), (20, 30), (20, 10), (10, 10), (10, 30), (0, 30), (0, 0)]
    for order in ("1 2 3 4 5 6 7 8", "8 7 6 5 4 3 2 1"):
        text = "".join(f"v {x} 0 {z}\n" for x, z in outline) + f"f {order}\n"
        assert area(read_mesh(written(tmp_path / "a.obj", text), "mm")) == pytest.approx(700)


def test_back_faces_and_stray_vertices_are_dropped(tmp_path):
    mesh = read_mesh(
        written(tmp_path / "a.obj", SQUARE_OBJ + "v 1e9 nan 0\nf 1 2 3\nf 3 2 1\nf 1 1 4\n"), "mm"
    )
    assert (len(mesh.vertices), len(mesh.faces)) == (3, 1)


@pytest.mark.parametrize("name", ["a.glb", "a.obj"])
def test_a_large_texture_is_reduced_and_stays_upright(tmp_path, name):
    image = Image.fromarray(PICTURE.repeat(1500, axis=1).repeat(30, axis=0))
    material = trimesh.visual.material.PBRMaterial(baseColorTexture=image)
    visual = trimesh.visual.TextureVisuals(SQUARE[:, :2] / 40, material)
    trimesh.Trimesh(SQUARE, [[0, 1, 2], [0, 2, 3]], visual=visual).export(tmp_path / name)
    mesh = read_mesh(tmp_path / name, "mm")
    assert shows_picture(mesh) and mesh.textures[0].shape == (41, 2048, 3)


def test_gltf_applies_nested_nodes_and_converts_colours(tmp_path):
    data = (SQUARE[[0, 1, 3, 2]] / 1000).astype("<f4").tobytes()
    document = {
        "asset": {"version": "2.0"},
        "scenes": [{"nodes": [0]}],
        "nodes": [
            {"children": [1], "rotation": [0, 0, 0.5**0.5, 0.5**0.5], "translation": [0, 0, 1]},
            {"mesh": 0, "scale": [2, 1, 1]},
            {"mesh": 0},
        ],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0}, "mode": 5, "material": 0}]}],
        "materials": [{"pbrMetallicRoughness": {"baseColorFactor": [0.2158, 0, 1, 1]}}],
        "accessors": [{"bufferView": 0, "componentType": 5126, "count": 4, "type": "VEC3"}],
        "bufferViews": [{"buffer": 0, "byteLength": 48}],
    }
    path, sidecar = tmp_path / "a.gltf", written(tmp_path / "a b.bin", data)
    for uri in ("data:application/octet-stream;base64," + base64.b64encode(data).decode(), "a%20b.bin"):
        mesh = read_mesh(written(path, json.dumps(document | {"buffers": [{"uri": uri}]})), None)
        assert bounds(mesh) == pytest.approx(np.array([[-40, 0, 1000], [0, 80, 1000]]), abs=1e-3)
        assert colour_at(mesh, -5, 30) == (128, 0, 255)
    assert mesh_files(path) == [path, sidecar]
    document["buffers"] = [{"uri": "a%20b.bin"}]
    primitive = document["meshes"][0]["primitives"][0]
    for change, cause in [
        ({"meshes": [{"primitives": [primitive | {"mode": 6}]}]}, "triangle fans"),
        ({"accessors": [document["accessors"][0] | {"sparse": {"count": 1}}]}, "sparse"),
        ({"nodes": [{"mesh": 0, "children": [0]}]}, "several parents"),
        ({"buffers": [{"uri": "gone.bin"}]}, "`gone.bin` is missing"),
    ]:
        with pytest.raises(InputError, match=cause):
            read_mesh(written(path, json.dumps(document | change)), None)
    with pytest.raises(InputError, match="without compression"):
        read_mesh(
            written(path, json.dumps(document | {"extensionsRequired": ["KHR_draco_mesh_compression"]})), None
        )


def test_gltf_names_a_missing_or_broken_texture(tmp_path):
    visual = trimesh.visual.TextureVisuals(SQUARE[:, :2] / 40, image=Image.fromarray(PICTURE))
    files = trimesh.Trimesh(SQUARE, [[0, 1, 2], [0, 2, 3]], visual=visual).scene().export(file_type="gltf")
    for name, content in files.items():
        written(tmp_path / name, content)
    document = json.loads(files["model.gltf"]) | {"images": [{"uri": "label.png"}]}
    del document["materials"][0]["pbrMetallicRoughness"]["baseColorFactor"]
    path = written(tmp_path / "a.gltf", json.dumps(document))
    with pytest.raises(InputError, match=r"`label\.png` is missing"):
        read_mesh(path, "mm")
    written(tmp_path / "label.png", "no picture")
    with pytest.raises(InputError, match=r"label\.png"):
        read_mesh(path, "mm")
    Image.fromarray(PICTURE).save(tmp_path / "label.png")
    assert shows_picture(read_mesh(path, "mm"))


def step_text(mesh, prefix):
    """A faceted solid whose numbers are in the SI unit with this prefix."""
    lines = []

    def add(text):
        lines.append(f"#{len(lines) + 1}={text};")
        return f"#{len(lines)}"

    def triple(kind, values):
        return add("{}('',({:f},{:f},{:f}))".format(kind, *values))

    points, faces = [triple("CARTESIAN_POINT", vertex) for vertex in mesh.vertices], []
    for face, normals in zip(mesh.faces, mesh.normals):
        loop = add(f"POLY_LOOP('',({','.join(points[index] for index in face)}))")
        placement = add(f"AXIS2_PLACEMENT_3D('',{points[face[0]]},{triple('DIRECTION', normals[0])},$)")
        bound, plane = add(f"FACE_OUTER_BOUND('',{loop},.T.)"), add(f"PLANE('',{placement})")
        faces.append(add(f"FACE_SURFACE('',({bound}),{plane},.T.)"))
    shell = add(f"CLOSED_SHELL('',({','.join(faces)}))")
    solid = add(f"FACETED_BREP('',{shell})")
    unit = add(f"(LENGTH_UNIT()NAMED_UNIT(*)SI_UNIT(.{prefix}.,.METRE.))")
    context = add(
        f"(GEOMETRIC_REPRESENTATION_CONTEXT(3)GLOBAL_UNIT_ASSIGNED_CONTEXT(({unit}))REPRESENTATION_CONTEXT('',''))"
    )
    shape = add(f"FACETED_BREP_SHAPE_REPRESENTATION('',({solid}),{context})")
    application = add("APPLICATION_CONTEXT('')")
    product = add("PRODUCT('a','a','',({}))".format(add(f"PRODUCT_CONTEXT('',{application},'')")))
    formation = add(f"PRODUCT_DEFINITION_FORMATION('','',{product})")
    stage = add(f"PRODUCT_DEFINITION_CONTEXT('',{application},'design')")
    definition = add(
        "PRODUCT_DEFINITION_SHAPE('','',{})".format(add(f"PRODUCT_DEFINITION('','',{formation},{stage})"))
    )
    add(f"SHAPE_DEFINITION_REPRESENTATION({definition},{shape})")
    header = (
        "FILE_DESCRIPTION((''),'2;1');FILE_NAME('','',(''),(''),'','','');FILE_SCHEMA(('AUTOMOTIVE_DESIGN'));"
    )
    return "\n".join(["ISO-10303-21;HEADER;", header, "ENDSEC;DATA;", *lines, "ENDSEC;END-ISO-10303-21;"])


@pytest.mark.parametrize(("prefix", "mm", "units"), [("MILLI", 1, None), ("CENTI", 10, "mm")])
def test_step_is_read_in_its_own_unit_and_frame(tmp_path, prefix, mm, units):
    pytest.importorskip("cascadio")
    mesh = read_mesh(written(tmp_path / "a.STEP", step_text(BOX, prefix)), units)
    assert bounds(mesh) == pytest.approx(bounds(BOX) * mm, abs=0.01)
    assert not mesh.has_colour


def test_step_names_the_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "cascadio", None)
    with pytest.raises(InputError, match="`step` extra"):
        read_mesh(written(tmp_path / "a.stp", "ISO-10303-21;"), None)


def test_write_ply_round_trip(tmp_path):
    rng = np.random.default_rng(0)
    mesh = textured(BOX.moved(Pose.shift(np.full(3, 1e7 / 3))), rng.random((8, 2)), PICTURE)
    numbers = np.repeat([-1, 0, 1], 4).astype(np.int32)
    mesh = replace(mesh, colours=rng.random((8, 3)), textures=(PICTURE, 255 - PICTURE), face_textures=numbers)
    write_ply(tmp_path / "pièce 1.ply", mesh)
    back = read_mesh(tmp_path / "pièce 1.ply", "mm")
    assert np.array_equal(back.vertices[back.faces], mesh.vertices[mesh.faces])
    centres = np.arange(12), np.full((12, 3), 1 / 3)
    assert surface_colours(back, *centres) == pytest.approx(surface_colours(mesh, *centres), abs=0.003)
    assert len(trimesh.load(tmp_path / "pièce 1.ply").faces) == 12


def test_mesh_files_needs_no_numpy_and_never_raises(tmp_path):
    for path in (
        tmp_path / "absent.obj",
        written(tmp_path / "a.glb", "glTF"),
        written(tmp_path / "a.ply", ""),
    ):
        assert mesh_files(path) == [path]
    check = "import sys, surepose.io.meshes.files; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
