"""Fewer faces, for rendering."""

from dataclasses import replace

import fast_simplification
import numpy as np
from scipy.spatial import KDTree

from surepose.geometry.poses import Array
from surepose.mesh.mesh import Mesh, corner_normals
from surepose.mesh.surface import surface_colours
from surepose.mesh.topology import components, next_corner, shared_edges, unique_rows, weld

WORKING_SIZE = 10.0  # the decimator's error thresholds are absolute, so every mesh is scaled to one size
RELIEF = 0.003  # black to white counts as a step of this share of the part's size
SHADE = np.array([0.3, 0.55, 0.15])
SEAM_GAP = 1e-3
SHORT_EDGE = WORKING_SIZE / 1000  # half a pixel in a view of 512
HASTE = 5.0  # half the error of the library's 7, in the same time


def simplified(mesh: Mesh, max_faces: int) -> Mesh:
    """At most `max_faces` faces, in the same frame.

    Texture seams, borders between materials and open edges stay where they are. Where they alone would take
    too many faces they are simplified too, and textures become vertex colours.
    """
    if len(mesh.faces) <= max_faces:
        return mesh
    if not mesh.has_colour:
        mesh = _welded(mesh)
    return _keeping_borders(_split_by_texture(mesh), max_faces) or _across_borders(_welded(mesh), max_faces)


def _keeping_borders(mesh: Mesh, max_faces: int) -> Mesh | None:
    on_border = _border_vertices(mesh.faces, len(mesh.vertices))
    is_inner = ~on_border & (np.bincount(mesh.faces.ravel(), minlength=len(on_border)) > 0)
    if on_border.sum() > max_faces / 2 or not is_inner.any():
        return None
    points = _working_points(mesh)
    moved, faces = _decimated(points, mesh.faces, max_faces, keep_borders=True)
    if len(faces) > max_faces:
        return None
    if not mesh.has_colour:
        return _bare(mesh, moved, faces)
    # Only a border vertex itself may stand for one, or a face could be pulled across a seam.
    inner, border = np.flatnonzero(is_inner), np.flatnonzero(on_border)
    sources = inner[KDTree(points[inner], balanced_tree=False).query(moved)[1]]
    if len(border):
        distances, nearest = KDTree(points[border]).query(moved)
        sources = np.where(distances < 1e-6, border[nearest], sources)
    return _on_vertices(mesh, sources[faces])


def _across_borders(mesh: Mesh, max_faces: int) -> Mesh:
    points = _working_points(mesh)
    moved, faces = _decimated(points, mesh.faces, max_faces, keep_borders=False)
    cell = SHORT_EDGE
    while len(faces) > max_faces:  # the decimator stalls on tangles of small pieces
        faces = _without_collapsed(_first_in_cell(moved, cell)[faces])
        cell *= 1.3
    if not mesh.has_colour:
        return _bare(mesh, moved, faces)
    return _on_vertices(mesh, KDTree(points, balanced_tree=False).query(moved)[1][faces])


def _decimated(points: Array, faces: Array, max_faces: int, keep_borders: bool) -> tuple[Array, Array]:
    """The decimator never touches a sliver and spends the error elsewhere, so slivers go first."""
    while (count := len(faces)) > max_faces:
        faces = _without_short_edges(points, faces, keep_borders)
        if len(faces) > max_faces:
            target = max(max_faces, len(faces) // 4)
            points, faces = fast_simplification.simplify(
                points, faces, target_count=target, agg=HASTE, preserve_border=keep_borders
            )
        if len(faces) > 0.98 * count:
            break
    return points, faces


def _without_short_edges(points: Array, faces: Array, keep_borders: bool) -> Array:
    """Joins neighbours within a grid cell. A thin sheet's two sides share no edge, so they stay apart."""
    cells = _first_in_cell(points, SHORT_EDGE)
    if keep_borders:
        cells = np.where(_border_vertices(faces, len(points)), -1 - np.arange(len(points)), cells)
    start, end = faces.ravel(), faces[:, [1, 2, 0]].ravel()
    is_short = cells[start] == cells[end]
    first, groups = unique_rows(components(len(points), start[is_short], end[is_short]))
    return _without_collapsed(first[groups][faces])


def _working_points(mesh: Mesh) -> Array:
    """The decimator sees only shape, so colour is embossed on it, and a seam's twins are set apart."""
    points = (mesh.vertices - mesh.centre) * (WORKING_SIZE / np.ptp(mesh.vertices, axis=0).max())
    if mesh.colours is not None:
        normals = np.zeros_like(points)
        normals[mesh.faces] = mesh.normals
        shade = mesh.colours @ SHADE
        points += (
            RELIEF * WORKING_SIZE * (shade - np.median(shade))[:, None] * normals + SEAM_GAP * mesh.colours
        )
    if mesh.uv is not None:
        points += SEAM_GAP * np.c_[np.arcsinh(mesh.uv), _vertex_textures(mesh) / 10]
    return points


def _bare(original: Mesh, points: Array, faces: Array) -> Mesh:
    vertices = points * (np.ptp(original.vertices, axis=0).max() / WORKING_SIZE) + original.centre
    return _on_vertices(Mesh(vertices, faces, np.zeros(0)), faces)


def _on_vertices(mesh: Mesh, faces: Array) -> Mesh:
    """New faces on some of the mesh's vertices, which keep their places and looks exactly."""
    faces = _without_collapsed(faces)
    used, renumbered = np.unique(faces.ravel(), return_inverse=True)
    renumbered = renumbered.reshape(-1, 3).astype(np.int32)
    vertices = mesh.vertices[used]
    colours = None if mesh.colours is None else mesh.colours[used]
    result = Mesh(vertices, renumbered, corner_normals(vertices, renumbered), colours)
    if mesh.uv is None:
        return result
    face_textures = np.median(_vertex_textures(mesh)[faces], axis=1).astype(np.int32)
    return replace(result, uv=mesh.uv[used], textures=mesh.textures, face_textures=face_textures)


def _without_collapsed(faces: Array) -> Array:
    ordered = np.sort(faces, axis=1)
    first, _ = unique_rows(ordered)
    return faces[first[(np.diff(ordered[first], axis=1) > 0).all(1)]]


def _first_in_cell(points: Array, cell: float) -> Array:
    first, cells = unique_rows(np.floor(points / cell))
    return first[cells]


def _vertex_textures(mesh: Mesh) -> Array:
    numbers = np.zeros(len(mesh.vertices), np.int32)
    if mesh.face_textures is not None:
        numbers[mesh.faces] = mesh.face_textures[:, None]
    return numbers


def _border_vertices(faces: Array, vertex_count: int) -> Array:
    first, second, _ = shared_edges(faces)
    is_open = np.ones(faces.size, bool)
    is_open[first] = is_open[second] = False
    open_edges = np.flatnonzero(is_open)
    on_border = np.zeros(vertex_count, bool)
    on_border[faces.ravel()[np.r_[open_edges, next_corner(open_edges)]]] = True
    return on_border


def _split_by_texture(mesh: Mesh) -> Mesh:
    """With no vertex shared between faces of different textures."""
    if mesh.uv is None or mesh.face_textures is None or not np.ptp(mesh.face_textures):
        return mesh
    first, kinds = unique_rows(mesh.faces.ravel(), np.repeat(mesh.face_textures, 3))
    kept = mesh.faces.ravel()[first]
    colours = None if mesh.colours is None else mesh.colours[kept]
    return replace(
        mesh, vertices=mesh.vertices[kept], faces=kinds.reshape(-1, 3), colours=colours, uv=mesh.uv[kept]
    )


def _welded(mesh: Mesh) -> Mesh:
    """One vertex at each place, in the mean colour of the faces around it."""
    first, places = weld(mesh.vertices)
    faces, colours = places[mesh.faces], None
    if mesh.has_colour:
        centres = surface_colours(mesh, np.arange(len(faces)), np.full(faces.shape, 1 / 3))
        sums = np.stack(
            [np.bincount(faces.ravel(), np.repeat(each, 3), len(first)) for each in centres.T], axis=1
        )
        colours = (sums / np.bincount(faces.ravel(), minlength=len(first)).clip(1)[:, None]).astype(
            np.float32
        )
    return Mesh(mesh.vertices[first], faces, mesh.normals, colours)
