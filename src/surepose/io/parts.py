"""From a mesh file to a Part, through the store."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from surepose.geometry.mesh import Mesh
from surepose.geometry.part import Part
from surepose.geometry.poses import Pose
from surepose.geometry.symmetries import Symmetries
from surepose.io.dataset import ObjectEntry
from surepose.io.digests import code_digest, digest
from surepose.io.store import Record, Store

MAX_FACES, SKETCH_FACES = 50_000, 8_000


def part_of(store: Store, entry: ObjectEntry) -> Part:
    ingredients = (entry["digest"], entry["units"], code_digest(__name__))
    record = store.record("meshes", ingredients, lambda: _read(Path(entry["mesh"]), entry["units"]))
    mesh, centre = _mesh(record["mesh"]), record["centre"]
    sketch = _mesh(record["sketch"]) if "sketch" in record else mesh
    found = record["symmetries"]
    symmetries, near, description = Symmetries(**found["exact"]), found["near"], found["description"]
    if entry["symmetries"] != "auto":
        declared = Symmetries.from_bop(entry["symmetries"]).seen_from(centre)
        near = declared.distinct_from(np.concatenate([near, symmetries.discrete]))
        symmetries = declared
        description = f"as declared: {len(declared.discrete)} discrete, {len(declared.axes)} continuous"
    point = np.zeros(3) if entry["point"] is None else np.array(entry["point"]) - centre
    source = digest(entry["digest"], float(np.format_float_positional(record["extent"], 4, fractional=False)))
    key = digest(record["mesh_key"], sketch.vertices, symmetries.transforms, near)
    mesh_key, hull = record["mesh_key"], record["hull"]
    return Part(key, mesh, sketch, mesh_key, source, centre, hull, symmetries, near, description, point)


def _read(path: Path, units: str | None) -> Record:
    from surepose.geometry.find_symmetries import find_symmetries
    from surepose.geometry.simplify import simplified
    from surepose.io.meshes import read_mesh

    in_file = read_mesh(path, units)
    centred = in_file.moved(Pose.shift(-in_file.centre))
    reduced, found = simplified(centred, MAX_FACES), find_symmetries(centred)
    fields, sketch = _fields(reduced), simplified(reduced, SKETCH_FACES)
    # A texture's print is worth more than the time, where its seams allow no fewer faces.
    has_sketch = sketch is not reduced and len(sketch.textures) == len(reduced.textures)
    return {
        "mesh": fields,
        "sketch": _fields(sketch) if has_sketch else None,
        "mesh_key": digest(fields),
        "symmetries": {"exact": asdict(found.exact), "near": found.near, "description": found.description},
        "centre": in_file.centre,
        "hull": centred.hull,
        "extent": np.ptp(centred.vertices, axis=0).max(),
    }


def _fields(mesh: Mesh) -> Record:
    return asdict(mesh) | {"textures": {str(n): texture for n, texture in enumerate(mesh.textures)}}


def _mesh(fields: Record) -> Mesh:
    textures: Record = {"textures": tuple(fields["textures"].values())}
    return Mesh(**fields | textures)
