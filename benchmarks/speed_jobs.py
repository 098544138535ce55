"""What benchmarks/speed.py times inside a process of its own. Each job gives seconds, without imports."""

import json
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import cv2
import numpy as np


def seconds_of(work: Callable[[], Any]) -> float:
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


@cache
def plain_model() -> Any:
    from transformers import AutoModel, logging

    logging.set_verbosity_error()  # it would list the blocks left out in the middle of the table
    logging.disable_progress_bar()
    return AutoModel.from_pretrained("facebook/dinov2-small", num_hidden_layers=10).eval()


def yardstick() -> float:
    import torch

    model, image = plain_model(), torch.rand(1, 3, 420, 420)
    with torch.inference_mode():
        return float(np.median([seconds_of(lambda: model(image)) for _ in range(6)][1:]))


def poses(parts: dict[str, Any], photos: list[dict[str, Any]], zoom: int = 1, method: str = "pose") -> float:
    """For each box, or for each photo that has none. The first photo only warms up."""
    from surepose import Estimator, load_photo
    from surepose.geometry.crops import resizing

    together = Estimator(**parts)
    alone = {
        each["name"]: Estimator(**parts | {"mesh": each}) for each in parts["mesh"] if photos[0]["boxes"]
    }
    times = []
    for each in photos:
        image = cv2.resize(cv2.imread(each["path"])[..., ::-1], None, None, zoom, zoom, cv2.INTER_CUBIC)
        photo, boxes = load_photo(image, resizing(zoom) @ each["K"]), each.get("boxes")
        started = time.perf_counter()
        for name, box in boxes or []:
            alone[name].estimate(photo, np.multiply(box, zoom), method=method)
        if not boxes:
            together.estimate(photo, method=method)
        times.append((time.perf_counter() - started, len(boxes or [None])))
    seconds, count = np.sum(times[1:], 0)
    return seconds / count


def preparation(mesh: str, search: bool = False) -> float:
    from surepose import Estimator, load_photo

    blank = load_photo(np.zeros((48, 64, 3), np.uint8), np.array([[60.0, 0, 32], [0, 60, 24], [0, 0, 1]]))
    return seconds_of(lambda: Estimator(mesh, "mm").estimate(blank, None if search else (9, 9, 30, 30)))


def plain_cycles(mesh: str) -> float:
    from surepose.geometry.crops import crop_camera_around
    from surepose.geometry.poses import Pose
    from surepose.io.meshes.read import read_mesh
    from surepose.render.blender import Studio

    part, studio = read_mesh(Path(mesh), "mm"), Studio(samples=64, bounces=4)
    studio.add(part)
    studio.light(np.array([0, -0.4, -1]), 1.0, sky=0.25)
    pose = Pose.shift(np.array([0, 0, 5 * part.diameter]) - part.centre)
    K = crop_camera_around(pose.apply(part.hull), np.eye(3), 512, 1.04).K
    return min(seconds_of(lambda: studio.shoot(pose, K, (512, 512))) for _ in range(2))


if __name__ == "__main__":
    print(globals()[sys.argv[1]](**json.loads(sys.argv[2])))
