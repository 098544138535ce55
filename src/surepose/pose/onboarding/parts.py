"""From a mesh file to a Part, through the store."""

from dataclasses import asdict
from pathlib import Path

import numpy as np

from surepose.cache.keys import code_digest
from surepose.cache.store import Record, Store
from surepose.geometry.poses import Pose
from surepose.io.dataset import ObjectEntry
from surepose.io.digests import digest
from surepose.mesh.mesh import Mesh
from surepose.mesh.part import Part
from surepose.mesh.symmetries import Symmetries

MAX_FACES, LOW_POLY_FACES = 50_000, 8_000


def part_of(store: Store, entry: ObjectEntry) -> Part:
    ingredients = (entry["digest"], entry["units"], code_digest(__name__))
    record = store.record("meshes", ingredients, lambda: _read(Path(entry["mesh"]), entry["units"]))
    mesh, centre = _mesh(record["mesh"]), record["centre"]
    low_poly = _mesh(record["low_poly"]) if "low_poly" in record else mesh
    found = record["symmetries"]
    symmetries, near, description = Symmetries(**found["exact"]), found["near"], found["description"]
    if entry["symmetries"] != "auto":
        declared = Symmetries.from_bop(entry["symmetries"]).seen_from(centre)
        near = declared.distinct_from(np.concatenate([near, symmetries.discrete]))
        symmetries = declared
        description = f"as declared: {len(declared.discrete)} discrete, {len(declared.axes)} continuous"
    point = np.zeros(3) if entry["point"] is None else np.array(entry["point"]) - centre
    source = digest(entry["digest"], float(np.format_float_positional(record["extent"], 4, fractional=False)))
    key = digest(record["mesh_key"], low_poly.vertices, symmetries.transforms, near)
    mesh_key, hull = record["mesh_key"], record["hull"]
    return Part(key, mesh, low_poly, mesh_key, source, centre, hull, symmetries, near, description, point)


def _read(path: Path, units: str | None) -> Record:
    from surepose.io.meshes.read import read_mesh
    from surepose.mesh.simplify import simplified
    from surepose.mesh.symmetry_search.find import find_symmetries

    in_file = read_mesh(path, units)
    centred = in_file.moved(Pose.shift(-in_file.centre))
    reduced, found = simplified(centred, MAX_FACES), find_symmetries(centred)
    fields, low_poly = _fields(reduced), simplified(reduced, LOW_POLY_FACES)
    # A texture's print is worth more than the time, where its seams allow no fewer faces.
    has_low_poly = low_poly is not reduced and len(low_poly.textures) == len(reduced.textures)
    return {
        "mesh": fields,
        "low_poly": _fields(low_poly) if has_low_poly else None,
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
