"""The Blender photos of benchmarks/board.py. Each set is rendered once, with its truth beside it."""

import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from surepose.geometry.poses import Pose, unit
from surepose.mesh.mesh import Mesh
from surepose.render.synthetic.board_scenes import BoardScenes, direction_above, hand_held, resting_pose

PLACEMENTS, PHOTOS_EACH = 2, 20
NUDGE_MM, OVERSIZE, APART_DEG = 10.0, 1.03, 45.0
FRESH_PAIRS, BARE_PHOTOS = 20, 24
Shot = tuple[str, Pose, Pose]  # the file, the part on the board, and the board in the camera's frame


def all_around(count: int, rng: np.random.Generator) -> list[Pose]:
    return [hand_held(direction_above(rng, 2 * np.pi * n / count), rng) for n in range(count)]


def session(mesh: Mesh, rng: np.random.Generator) -> Iterator[Shot]:
    for placement in range(PLACEMENTS):
        part = resting_pose(mesh, rng)
        for number, camera in enumerate(all_around(PHOTOS_EACH, rng)):
            yield f"{placement}/{number:02d}.jpg", part, camera
    camera = hand_held(direction_above(rng), rng)
    across = unit(np.cross(camera.inverse.t - part.t, [0, 0, 1]))
    yield f"{placement}/nudged.jpg", Pose.shift(NUDGE_MM * across) @ part, camera


def oversize(mesh: Mesh, rng: np.random.Generator) -> Iterator[Shot]:
    part = resting_pose(mesh, rng)
    for number, camera in enumerate(all_around(10, rng)):
        yield f"{number:02d}.jpg", part, camera


def pairs(mesh: Mesh, rng: np.random.Generator) -> Iterator[Shot]:
    """Each of a new placement."""
    for number in range(FRESH_PAIRS):
        part, first, second = resting_pose(mesh, rng), direction_above(rng), np.zeros(3)
        while not 30 < np.degrees(np.arcsin(-second[2])) < 70:
            axis = unit(np.cross(first, rng.normal(size=3)))
            second = Rotation.from_rotvec(np.radians(APART_DEG) * axis).apply(first)
        yield f"{number:02d}a.jpg", part, hand_held(first, rng)
        yield f"{number:02d}b.jpg", part, hand_held(second, rng)


def singles(mesh: Mesh, rng: np.random.Generator) -> Iterator[Shot]:
    for number in range(BARE_PHOTOS):
        yield f"{number:02d}.jpg", resting_pose(mesh, rng), hand_held(direction_above(rng), rng)


SETS = {"session": session, "oversize": oversize, "fresh": pairs, "no_board": singles}


def photo_set(folder: Path, name: str, mesh: Mesh) -> dict[Path, tuple[Pose, Pose]]:
    """For each photo, the part on the board and the board in the camera's frame."""
    truth = folder / f"{name}.json"
    if not truth.exists():
        rng, poses = np.random.default_rng(list(SETS).index(name)), {}
        mesh = mesh.moved(Pose.shift(np.zeros(3)), OVERSIZE if name == "oversize" else 1)
        scenes = BoardScenes(mesh, "blender")
        for file, part, camera in SETS[name](mesh, rng):
            (path := folder / name / file).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(scenes.photo(part, camera, rng, name != "no_board")).save(path, quality=93)
            poses[file] = part.matrix.tolist(), camera.matrix.tolist()
        truth.write_text(json.dumps(poses))
    return {
        folder / name / file: (Pose.from_matrix(np.array(part)), Pose.from_matrix(np.array(camera)))
        for file, (part, camera) in json.loads(truth.read_text()).items()
    }
