"""JSON and YAML in general, then detections and keypoints."""

import json

import numpy as np
import pytest

from surepose.errors import InputError
from surepose.io.bop.detections import ScoredBox, read_detections
from surepose.io.documents import read_document, read_json, read_yaml
from surepose.io.keypoints import read_model_keypoints

RECORD = {"scene_id": 2, "image_id": 3, "category_id": 5, "score": 0.5}
POINTS = [[0, 0, 0], [30, 0, 0], [0, 20, 0], [0, 0, 10]]


def saved(folder, value):
    (folder / "a.json").write_text(json.dumps(value))
    return folder / "a.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("read", [read_json, read_yaml])
def test_encodings(tmp_path, read, encoding):
    (tmp_path / "a").write_bytes('{"pièce":\r\n 1e-3}\r\n'.encode(encoding))
    assert read(tmp_path / "a") == {"pièce": 0.001}


def test_yaml_scalars_and_merges(tmp_path):
    (tmp_path / "a.yaml").write_text(
        "a: &a {id: 000010, day: 2024-01-02, n: 1_000, x: 5.}\nb: {<<: *a, id: 08}"
    )
    first = {"id": 10, "day": "2024-01-02", "n": 1000, "x": 5.0}
    assert read_yaml(tmp_path / "a.yaml") == {"a": first, "b": first | {"id": 8}}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.json", b'{"a": {"b": "{"},\n"b": 1,\n"a": 2}', 'line 3: the key "a" appears twice'),
        ("a.json", b'{"a": 1\n"b": 2}', "line 2"),
        ("a.json", b'{"\xe9": 1}', "UTF-8"),
        ("a.json", b"", "empty"),
        ("a.json", b"[1, 2,\n]", "comma"),
        ("a.json", b"// note\n[1]", "Remove the comment"),
        ("a.yaml", "a:\xa01\nb: 2".encode(), "no-break space"),
        ("a.yaml", b"a:\n  b: 1\n  b: 2", "line 3.*`b` appears twice"),
        ("a.yaml", b"a:\n\tb: 1", "line 2.*not tabs"),
        ("a.yaml", b"a: \xe9", "UTF-8"),
        ("a.yaml", b"a: 1\n---\na: 2", "2 YAML documents"),
    ],
)
def test_errors_name_the_file_and_the_cause(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read_document(tmp_path / name)


def test_detections_are_sorted_and_useless_boxes_kept(tmp_path):
    records = [
        RECORD | {"bbox": [-1, -1, -1, -1]},
        RECORD | {"score": 0.9, "image_id": "000003", "bbox": [1, 2, 3, 4]},
    ]
    expected = [ScoredBox(5, 0.9, (1, 2, 3, 4)), ScoredBox(5, 0.5, (-1, -1, -1, -1))]
    assert read_detections(saved(tmp_path, records)) == {(2, 3): expected}


@pytest.mark.parametrize(
    ("counts", "box"),
    [
        ([23, 4, 6, 2, 65], (2, 3, 2, 4)),
        ("g046Nk1", (2, 3, 2, 4)),
        ([8, 4, 88], (0, 0, 2, 10)),
        ([0, 100], (0, 0, 10, 10)),
        ([100], (0, 0, 0, 0)),
    ],
)
def test_a_box_from_a_mask(tmp_path, counts, box):
    path = saved(tmp_path, [RECORD | {"segmentation": {"size": [10, 10], "counts": counts}}])
    assert read_detections(path)[2, 3][0].box == box


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({}, "needs a `bbox`"),
        ({"bbox": [1, 2, 3]}, "4 numbers"),
        ({"bbox": [1, 2, 3, float("nan")]}, "finite"),
        ({"category_id": 1.5}, "whole number"),
        ({"segmentation": {"size": [10, 10], "counts": [5, 5]}}, "do not fill"),
    ],
)
def test_bad_detections(tmp_path, change, message):
    with pytest.raises(InputError, match=f"record 1.*{message}"):
        read_detections(saved(tmp_path, [RECORD | change]))


def test_keypoints(tmp_path):
    keypoints = read_model_keypoints(saved(tmp_path, {"000001": POINTS, "pièce": POINTS}))
    assert list(keypoints) == ["1", "pièce"] and keypoints["1"].tolist() == POINTS


@pytest.mark.parametrize(
    ("points", "message"),
    [
        (POINTS[:3], "has 3 points"),
        (POINTS[:3] * 2, "repeats"),
        ([[i, 2 * i, 0] for i in range(5)], "one line"),
        ([*POINTS, [1, 2]], "point 5"),
        ((np.array(POINTS) / 1000).tolist(), "not metres"),
    ],
)
def test_bad_keypoints(tmp_path, points, message):
    with pytest.raises(InputError, match=f"object 1.*{message}"):
        read_model_keypoints(saved(tmp_path, {"1": points}))
