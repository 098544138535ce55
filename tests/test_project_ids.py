"""Boxes refer to photos and meshes by id, so adding a file must move no other's."""

import json

import pytest

from surepose.io.listing import list_dataset
from surepose.io.project_ids import ProjectIds
from surepose.settings.datasets import BopDataset, OwnDataset


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for folder in ("photos", "meshes"):
        (tmp_path / folder).mkdir()
    (tmp_path / "camera.yaml").touch()

    def listed(*added, removed=()):
        for name in added:
            (tmp_path / ("meshes" if name.endswith("stl") else "photos") / name).write_text(name)
        for name in removed:
            (tmp_path / "photos" / name).unlink()
        ids = ProjectIds(tmp_path / "ids.json", tmp_path / "detections.csv")
        dataset = list_dataset(OwnDataset(meshes="meshes", images="photos", camera="camera.yaml"), ids)
        ids.save()
        photos = {photo["path"][7:]: photo["im_id"] for photo in dataset.photos}
        return photos | {entry["name"]: entry["obj_id"] for entry in dataset.objects}

    return listed


def test_a_file_that_sorts_first_takes_a_new_id_and_a_removed_ones_is_not_reused(project):
    assert project("m.jpg", "n.jpg", "nut.stl") == {"m.jpg": 0, "n.jpg": 1, "nut": 1}
    assert project("a.jpg", "bolt.stl") == {"m.jpg": 0, "n.jpg": 1, "a.jpg": 2, "nut": 1, "bolt": 2}
    assert project("b.jpg", removed=["m.jpg"])["b.jpg"] == 3
    assert project("y.jpg", "z.jpg", removed=["a.jpg", "b.jpg", "n.jpg"])["z.jpg"] == 1


def test_numbered_photos_keep_their_numbers_beside_a_named_one(project):
    project("5.jpg", "10.jpg", "nut.stl")
    assert project("7.jpg", "extra.jpg") == {"5.jpg": 5, "7.jpg": 7, "10.jpg": 10, "extra.jpg": 11, "nut": 1}


def test_a_project_that_has_only_results_keeps_their_ids(project, tmp_path):
    (tmp_path / "detections.csv").write_text("im_id,photo,obj_id,name\n0,'=m.jpg,1,nut\n1,n.jpg,1,nut\n")
    listed = project("0first.jpg", "=m.jpg", "n.jpg", "bolt.stl", "nut.stl")
    assert listed == {"=m.jpg": 0, "n.jpg": 1, "0first.jpg": 2, "nut": 1, "bolt": 2}


def test_the_test_targets_apply_to_test_splits_alone(tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models/obj_000001.ply").touch()
    (tmp_path / "models/models_info.json").write_text('{"1": {}}')
    target = {"scene_id": 1, "im_id": 0, "obj_id": 1, "inst_count": 1}
    (tmp_path / "test_targets_bop19.json").write_text(json.dumps([target]))
    for split, count in {"test": 1, "test_primesense": 1, "val": 2, "train_pbr": 2}.items():
        (scene := tmp_path / split / "000001" / "rgb").mkdir(parents=True)
        for im_id in range(2):
            (scene / f"{im_id:06d}.png").touch()
        cameras = {im_id: {"cam_K": [9, 0, 1, 0, 9, 1, 0, 0, 1]} for im_id in range(2)}
        (scene.parent / "scene_camera.json").write_text(json.dumps(cameras))
        assert len(list_dataset(BopDataset(bop=str(tmp_path), split=split)).photos) == count
