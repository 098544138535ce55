"""A session's photos: which can be used, where each was taken from, and each one's label."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from surepose.errors import InputError
from surepose.geometry.board import Board
from surepose.geometry.cameras import Camera
from surepose.geometry.crops import Box, Photo
from surepose.geometry.poses import Pose, motion_covariances
from surepose.io.bop.labels import LabelPrecision
from surepose.io.cameras.intrinsics import check_size
from surepose.io.dataset import files_in, name_skipped, unused_in
from surepose.io.images import read_image
from surepose.labelling.cameras import MAX_MISFIT, BoardPose, board_pose, calibrate_lens, is_enough
from surepose.labelling.corners import Corners, find_corners
from surepose.labelling.placement import NoPlacement, Placement, place
from surepose.mesh.part import Part
from surepose.pose.engine import Engine
from surepose.pose.multiview.view import View
from surepose.pose.records import Detection
from surepose.pose.refinement.fit import Fit
from surepose.threads import serial_numpy

WORKING_SIDE = 2000  # a placement's photos are all in memory, so larger ones are scaled down
STANDARD_ERRORS = 3.0
EDGE_BIAS_PX = 0.5  # blur and gamma move an edge the same way in every view, which no scatter reveals
SIZE_TOLERANCE = 0.01


@dataclass
class Shot:
    path: Path
    left_out: str = ""  # why, if it is
    size: tuple[int, int] = (0, 0)
    corners: Corners | None = None
    board: BoardPose | None = None


@dataclass
class Scene:
    """One placement of the part."""

    folder: Path
    shots: list[Shot]
    placement: Placement | None = None

    @property
    def kept(self) -> list[Shot]:
        return [shot for shot in self.shots if not shot.left_out]

    def label(self, shot: Shot) -> Pose:
        """From the part's centred frame to the camera's."""
        assert shot.board and self.placement
        return shot.board.pose @ self.placement.pose


@dataclass(frozen=True, eq=False)
class Session:
    scenes: list[Scene]
    board: Board
    camera: Camera
    lens_error: float  # as `calibrate_lens` gives it; a given camera is taken as exact


def list_scenes(folders: Sequence[Path]) -> list[Scene]:
    """Each folder that holds photos is one placement, and so is each folder in it."""
    scenes: dict[Path, Scene] = {}
    for folder in folders:
        if not folder.is_dir():
            raise InputError(f"{folder}: is not a folder. Give a folder of photos for each placement.")
        inside = [
            each for each in (folder, *sorted(folder.glob("[!.]*"))) if each.is_dir() and files_in(each)
        ]
        if not inside:
            raise InputError(f"{folder}: no JPEG, PNG or TIFF photos. Add some, or check the path.")
        scenes |= {each.resolve(): Scene(each, [Shot(path) for path in files_in(each)]) for each in inside}
    used = [shot.path for scene in scenes.values() for shot in scene.shots]
    name_skipped(unused_in([*folders, *(scene.folder for scene in scenes.values())], used))
    return list(scenes.values())


def locate_cameras(scenes: list[Scene], camera: Camera | None, square_mm: float | None) -> Session:
    shots = [shot for scene in scenes for shot in scene.shots]
    boards = [_look_for_board(shot, camera) for shot in shots]
    if not (usable := Counter((board, shot.size) for board, shot in zip(boards, shots) if board)):
        raise InputError(
            f"No photo can be used. {shots[0].path}: {shots[0].left_out}\n"
            "Photograph the part on a sheet from `surepose board`."
        )
    (board, size), _ = usable.most_common(1)[0]
    for shot, shown in zip(shots, boards):
        if shown and shown != board:
            shot.left_out = "it shows another board than most photos do."
        elif shown and shot.size != size:
            shot.left_out = "it is {}x{}, but most photos are {}x{}.".format(*shot.size, *size)
    if square_mm is not None:
        if not 0.1 < square_mm / board.square_mm < 10:
            raise InputError(
                f"--square-mm is {square_mm:g}, but was {board.square_mm:g} in the file. Give mm."
            )
        board = replace(board, square_mm=square_mm)
    seen = [(shot, shot.corners) for shot in shots if shot.corners and not shot.left_out]
    camera, lens_error = (camera, 0.0) if camera else calibrate_lens(board, [each for _, each in seen], size)
    for shot, corners in seen:
        shot.board = board_pose(board, corners, camera)
        if shot.board.misfit > MAX_MISFIT:
            shot.left_out = (
                f"the board's corners are {shot.board.misfit * camera.K[0, 0]:.1f} pixels off. "
                "Check that the sheet is flat, and that the intrinsics are this camera's."
            )
    return Session(scenes, board, replace(camera, size=size), lens_error)


def _look_for_board(shot: Shot, camera: Camera | None) -> Board | None:
    try:
        image = read_image(shot.path)
        if camera:
            check_size(camera, image, str(shot.path))
    except InputError as error:
        shot.left_out = " ".join(str(error).removeprefix(f"{shot.path}: ").splitlines())
        return None
    shot.size = image.shape[1], image.shape[0]
    board, shot.corners = find_corners(image)
    if board and is_enough(board, shot.corners):
        return board
    shot.left_out = f"too little of the board shows ({len(shot.corners.ids)} clear corners)."
    return None


def working_photo(path: Path, camera: Camera) -> Photo:
    image, K = read_image(path), camera.K
    while max(image.shape) > WORKING_SIDE:
        image, K = cv2.pyrDown(image), np.diag([0.5, 0.5, 1]) @ K
    return Photo(image, replace(camera, K=K, size=None))


def label_scenes(session: Session, engine: Engine) -> None:
    (prepared,) = engine.parts.values()
    part = prepared.part

    def guess(photo: Photo, box: Box | None) -> list[Fit]:
        """Verified or not: the other views decide."""
        with serial_numpy():
            scene, _ = engine.candidates(photo, box and [Detection(prepared.obj_id, box)], table=[])
        return [each.fit for each in scene.alone if each.fit]

    for scene in session.scenes:
        shots = scene.kept
        views = [
            View(working_photo(each.path, session.camera), each.board.pose.inverse)
            for each in shots
            if each.board
        ]
        try:
            scene.placement = place(views, part, session.board, guess)
        except NoPlacement as reason:
            for shot in shots:
                shot.left_out = f"its placement has no pose: {reason}"
            continue
        for index, distance in scene.placement.moved.items():
            shots[index].left_out = f"the part has moved, by about {distance:.0f} mm."


def precision_of(session: Session, part: Part) -> LabelPrecision:
    """That of the least precise label, since one placement's error is in all of its labels."""
    limits = []
    for scene in session.scenes:
        for shot in scene.kept:
            assert shot.board and scene.placement
            covariance, distance = shot.board.covariance, np.linalg.norm(scene.label(shot).t)
            at_part = motion_covariances(covariance, (shot.board.pose.R @ scene.placement.pose.t)[None])[0]
            by_board = np.degrees(np.sqrt(np.trace(covariance[:3, :3]))), np.sqrt(np.trace(at_part))
            by_lens = np.degrees(session.lens_error), session.lens_error * distance
            chance = np.linalg.norm(np.array([by_board, by_lens, scene.placement.errors[:2]]), axis=0)
            bias_mm = EDGE_BIAS_PX * distance / session.camera.K[0, 0] * max(1, max(shot.size) / WORKING_SIDE)
            limits.append(STANDARD_ERRORS * chance + [np.degrees(2 * bias_mm / part.mesh.diameter), bias_mm])
    rotation, translation = (math.ceil(100 * limit) / 100 for limit in np.max(limits, axis=0))
    return LabelPrecision("board", min(rotation, 180.0), translation)


def size_warning(scene: Scene, board: Board) -> str:
    if not (placement := scene.placement):
        return ""
    if abs(excess := placement.size - 1) < max(SIZE_TOLERANCE, STANDARD_ERRORS * placement.errors[2]):
        return ""
    return (
        f"{scene.folder}: the part's size differs from its mesh's: it is {abs(excess):.1%} "
        f"{'larger' if excess > 0 else 'smaller'}, unless the board's squares are "
        f"{board.square_mm / placement.size:.2f} mm instead of {board.square_mm:g}.\n"
        "Measure both, then mend the mesh or give --square-mm. Otherwise depths will be off by that share."
    )
