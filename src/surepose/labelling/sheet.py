"""The contact sheet: every photo with its label's outline, to check by eye."""

import math

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from surepose.errors import InputError
from surepose.geometry.cameras import Camera
from surepose.geometry.crops import Photo, aim_at, crop_camera_around
from surepose.geometry.poses import Array
from surepose.io.images import read_image
from surepose.labelling.session import Scene, Session, Shot, working_photo
from surepose.mesh.part import Part
from surepose.pose.multiview.view import as_mesh
from surepose.report.outlines import overlay

SIDE, CAPTION = 300, 36
LEFT_OUT = (190, 30, 20)


def contact_sheet(session: Session, part: Part) -> Image.Image:
    """Photos that were left out come first, on red."""
    shots = [(scene, shot) for scene in session.scenes for shot in scene.shots]
    columns = min(len(shots), max(6, math.isqrt(len(shots))))
    sheet = Image.new("RGB", (columns * SIDE, math.ceil(len(shots) / columns) * (SIDE + CAPTION)), "white")
    font = ImageFont.load_default(13)
    for number, (scene, shot) in enumerate(sorted(shots, key=lambda each: not each[1].left_out)):
        tile = Image.new("RGB", (SIDE, SIDE + CAPTION), LEFT_OUT if shot.left_out else "black")
        tile.paste(ImageOps.pad(Image.fromarray(_picture(scene, shot, session.camera, part)), (SIDE, SIDE)))
        caption = f"{scene.folder.name}/{shot.path.name}\n{shot.left_out}"
        ImageDraw.Draw(tile).text((4, SIDE + 2), caption, "white", font)
        sheet.paste(tile, (number % columns * SIDE, number // columns * (SIDE + CAPTION)))
    return sheet


def _picture(scene: Scene, shot: Shot, camera: Camera, part: Part) -> Array:
    if not (shot.board and scene.placement):
        try:
            return read_image(shot.path)
        except InputError:
            return np.zeros((1, 1, 3), np.uint8)
    pose = as_mesh(scene.label(shot), scene.placement.size)
    crop_camera = crop_camera_around(pose.apply(part.hull), aim_at(pose.t), SIDE)
    close_up = Photo(working_photo(shot.path, camera).crop(crop_camera), Camera(crop_camera.K))
    return overlay(close_up, [(part.mesh, pose) for pose in [crop_camera.from_camera @ pose]])
