"""Chosen 3D keypoints: a JSON or YAML mapping from object id or name to points in mm, in the mesh's frame."""

from pathlib import Path
from typing import Any

import numpy as np

from surepose.errors import InputError
from surepose.geometry.poses import Array
from surepose.io.documents import as_numbers, read_document

MIN_POINTS = 4
MAX_POINTS = 1000
MIN_SPAN_MM = 2.0


def read_model_keypoints(path: Path) -> dict[str, Array]:
    """(K, 3) points by object. An id loses its leading zeros, so "000001" is "1"."""
    document = read_document(path)
    if not isinstance(document, dict) or not document:
        raise InputError(f'{path}: must give each object its points, as in {{"1": [[x, y, z], ...]}}.')
    keypoints = {}
    for key, rows in document.items():
        name = str(key).strip()
        name = str(int(name)) if name.isdecimal() else name
        if name in keypoints:
            raise InputError(f"{path}: object {name} appears twice. Keep one.")
        keypoints[name] = _points(rows, f"{path}: object {name}")
    return keypoints


def _points(rows: Any, where: str) -> Array:
    if not isinstance(rows, list) or not all(isinstance(row, list) for row in rows):
        raise InputError(f"{where} must be a list of points, as in [[x, y, z], ...].")
    if not MIN_POINTS <= len(rows) <= MAX_POINTS:
        raise InputError(
            f"{where} has {len(rows)} points. Give {MIN_POINTS} to {MAX_POINTS}, each as [x, y, z]."
        )
    points = np.array([as_numbers(row, f"{where}, point {number}", 3) for number, row in enumerate(rows, 1)])
    if len(np.unique(points, axis=0)) < MIN_POINTS:
        raise InputError(f"{where} repeats its points. Give at least {MIN_POINTS} different ones.")
    spread = np.linalg.svd(points - points.mean(0), compute_uv=False)
    if spread[1] < 1e-3 * spread[0]:
        raise InputError(f"{where}: its points lie on one line, which fixes no pose. Add one off the line.")
    if (span := np.ptp(points, axis=0).max()) < MIN_SPAN_MM:
        raise InputError(f"{where}: its points span only {span:.3g} mm. Give them in mm, not metres.")
    return points
