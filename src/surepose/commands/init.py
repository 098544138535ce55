"""surepose init"""

from pathlib import Path

CONFIG = """\
name: my_parts  # results go to results/my_parts/
dataset:
  meshes: meshes  # PLY, OBJ, STL, GLB or STEP, one file for each part
  # units: mm  # mm, cm, m or in. PLY, OBJ and STL need it: remove the `#` and check it
  camera: camera.yaml
  images: photos
boxes: detect
calibration: none  # or a calibration.json, to get bounds; see `surepose label --help`
epsilon: [0.1]
"""
# No example values, since a forgotten one would give wrong poses that look right.
CAMERA = """\
# Fill these in, or replace this file with the one that OpenCV or ROS saved when you calibrated the camera.
width:  # of the photos, in pixels
height:
fx:  # focal lengths, in pixels
fy:
cx:  # the principal point
cy:
"""


def init(folder: Path) -> None:
    for name in ("meshes", "photos"):
        (folder / name).mkdir(parents=True, exist_ok=True)
    for name, text in (("config.yaml", CONFIG), ("camera.yaml", CAMERA)):
        if (folder / name).exists():
            print(f"{folder / name} exists, and was left as it is.")
        else:
            (folder / name).write_text(text, "utf-8")
    print(
        f"In {folder}: put meshes in meshes/ and photos in photos/, fill in camera.yaml, set `units` in\n"
        "config.yaml, and then run `surepose run config.yaml` there."
    )
