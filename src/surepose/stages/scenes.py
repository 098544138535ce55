"""Stage: a BOP dataset of made-up parts."""

from pathlib import Path

import numpy as np
from PIL import Image
from tqdm import tqdm

from surepose.io.bop.truth import MIN_VISIBLE
from surepose.io.files import write_json
from surepose.io.meshes.ply_writer import write_ply
from surepose.render.synthetic.scenes import Scenes
from surepose.render.synthetic.shapes import PARTS


def make_scenes(folder: Path, parts: list[str], photos: int, seed: int, zoom: int, renderer: str) -> None:
    shapes = {name: PARTS[name]() for name in parts}
    obj_ids = [list(shapes).index(name) + 1 for name in parts]
    scene = folder / "test" / "000001"
    (scene / "rgb").mkdir(parents=True)
    (folder / "models").mkdir()
    info = {}
    for obj_id, (mesh, symmetries) in enumerate(shapes.values(), 1):
        write_ply(folder / "models" / f"obj_{obj_id:06d}.ply", mesh)
        info[obj_id] = {"diameter": mesh.diameter, **symmetries.to_bop()}
    write_json(folder / "models" / "models_info.json", info)

    scenes = Scenes([shapes[name][0] for name in parts], seed, renderer, zoom)
    poses, boxes, targets = {}, {}, []
    for im_id in tqdm(range(photos), "scenes", mininterval=2):
        image, labels = scenes.photo(im_id)
        Image.fromarray(image).save(scene / "rgb" / f"{im_id:06d}.png", compress_level=1)
        poses[im_id] = [
            {"obj_id": obj_id, "cam_R_m2c": label.pose.R.ravel().tolist(), "cam_t_m2c": label.pose.t.tolist()}
            for obj_id, label in zip(obj_ids, labels)
        ]
        boxes[im_id] = [
            {"bbox_obj": label.box, "bbox_visib": label.visible_box, "visib_fract": label.visible_fraction}
            for label in labels
        ]
        visible = [obj_id for obj_id, label in zip(obj_ids, labels) if label.visible_fraction >= MIN_VISIBLE]
        targets += [
            {"scene_id": 1, "im_id": im_id, "obj_id": obj_id, "inst_count": visible.count(obj_id)}
            for obj_id in np.unique(visible).tolist()
        ]
    write_json(scene / "scene_gt.json", poses)
    write_json(scene / "scene_gt_info.json", boxes)
    write_json(scene / "scene_camera.json", {im_id: {"cam_K": scenes.K.ravel().tolist()} for im_id in poses})
    write_json(folder / "test_targets_bop19.json", targets)
    (fx, _, cx), (_, fy, cy), _ = scenes.K.tolist()
    camera = {"fx": fx, "fy": fy, "cx": cx, "cy": cy, "width": scenes.size[0], "height": scenes.size[1]}
    write_json(folder / "camera.json", camera)
