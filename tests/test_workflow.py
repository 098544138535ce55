"""The whole workflow, through Snakemake, Blender and DINOv2."""

import json
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from conftest import ROOT, SMALL_RUN, run_workflow
from test_report import assert_labelled_report

from surepose.geometry.poses import project
from surepose.io.tables import pose_from_cells

PHOTO = ["scene_id", "im_id"]
AFTER_CALIBRATION = {
    "calibration",
    "bound",
    "bounds",
    "drift",
    "tabulate_bounds",
    "tables",
    "plot_bounds",
    "report",
    "record",
    "all",
}


def table(folder, name, run="small"):
    return pd.read_csv(folder / "results" / run / name)


def planned(folder, config, *targets, **options):
    """The jobs that a run would start, by rule."""
    output = run_workflow(folder, config, *targets, "--dry-run", "--quiet", "rules", **options)
    return {
        rule: int(count) for rule, count in re.findall(r"^(\w+) +(\d+)$", output, re.M) if rule != "total"
    }


def test_poses_are_right_for_two_copies_and_a_symmetric_part(small_run):
    poses, accuracy = table(small_run, "poses.csv"), table(small_run, "tables/accuracy.csv")
    assert list(poses) == ["scene_id", "im_id", "obj_id", "score", "R", "t", "time"]
    assert (poses.groupby(PHOTO).time.nunique() == 1).all() and (poses.time > 0).all()
    assert poses[poses.obj_id == 1].groupby(PHOTO).size().max() == 2
    assert list(accuracy.obj_id) == ["1", "2", "all"]
    assert (accuracy.ar_mssd > 0.75).all() and (accuracy.median_rotation_deg < 2).all()


def test_only_test_photos_get_bounds_and_only_the_others_calibrate(small_run):
    split, bounds, poses = (table(small_run, name) for name in ("split.csv", "bounds.csv", "poses.csv"))
    assert set(bounds.im_id) == set(split[split.role == "test"].im_id)
    calibration = json.loads((small_run / "results/small/calibration.json").read_text())
    calibrating = poses[~poses.im_id.isin(bounds.im_id)]
    for obj_id, entry in calibration["objects"].items():
        scores = entry["scores"]["pose"]
        own = calibrating[(calibrating.obj_id == int(obj_id)) & (calibrating.score >= 0.5)]
        assert scores == sorted(scores, key=float) and len(scores) == own.im_id.nunique() > 0


def test_bounds_are_stated_or_their_absence_is_explained(small_run):
    bounds = table(small_run, "bounds.csv").query("status != 'declined'")
    assert set(bounds.method) == {"pose", "purse_ball", "purse_ellipse"}
    strict, given = bounds[bounds.epsilon == 0.05], bounds[(bounds.epsilon == 0.4) & (bounds.status == "ok")]
    assert (strict.status == "too_few_samples").all() and strict.rotation_deg.isna().all()
    assert strict.message.str.match(
        r"\d+ calibration samples were given, and epsilon 0.05 at confidence 0.9 needs 45"
    ).all()
    assert len(given) > len(strict) / 2 and (given.rotation_deg > 0).all()
    assert (given.within_tolerance == ((given.rotation_deg <= 5) & (given.translation_mm <= 15))).all()
    checks = table(small_run, "tables/bound_checks.csv").query("status == 'ok'")
    assert checks[checks.in_set.astype(bool)].covered.all()


def test_the_report_shows_a_labelled_run(small_run):
    assert_labelled_report(small_run / "results" / "small")


def test_a_second_run_does_nothing_and_a_new_epsilon_only_recalibrates(run_copy):
    assert "Nothing to be done" in run_workflow(run_copy, SMALL_RUN)
    jobs = planned(run_copy, SMALL_RUN | {"epsilon": 0.3})
    assert {"calibration", "bounds"} <= set(jobs) <= AFTER_CALIBRATION


@pytest.mark.parametrize(
    ("lost", "target", "remade"),
    [
        ("photos/0000/boxes.h5", "report", {"choose_boxes", "refine", "poses", "bounds", "report"}),
        ("objects/2/features.json", "results/small/poses.csv", {"embed_templates", "retrieve", "poses"}),
    ],
)
def test_a_file_that_a_failed_job_lost_is_made_again_with_all_that_follows(run_copy, lost, target, remade):
    (run_copy / "results/small/work" / lost).unlink()
    jobs = set(planned(run_copy, SMALL_RUN, target))
    assert remade <= jobs and "render_templates" not in jobs


def test_the_scheduler_sleeps_while_jobs_run(run_copy):
    boxes = [f"results/small/work/photos/{shard:04d}/boxes.h5" for shard in range(6)]
    log = run_workflow(run_copy, SMALL_RUN | {"shard_size": 1}, *boxes, "--verbose")
    assert 0 < log.count("Resources before job selection") <= len(boxes)


def test_a_new_object_renders_only_itself(run_copy):
    models = run_copy / "scenes" / "models"
    shutil.copy(models / "obj_000002.ply", models / "obj_000003.ply")
    info = json.loads((models / "models_info.json").read_text())
    (models / "models_info.json").write_text(json.dumps(info | {"3": info["2"]}))
    jobs = planned(run_copy, SMALL_RUN)
    assert jobs["render_templates"] == jobs["embed_templates"] == 1


@pytest.mark.parametrize(
    ("module", "rerun", "left_alone"),
    [
        (
            "pose/refinement/hypotheses.py",
            "refine",
            {"render_templates", "embed_templates", "cut_crops", "retrieve"},
        ),
        ("uncertainty/branch_bound.py", "bound", {"render_templates", "retrieve", "refine", "keypoints"}),
        ("evaluation/summaries.py", "tabulate_accuracy", {"refine", "calibration", "bound", "poses"}),
    ],
)
def test_editing_code_reruns_the_stages_that_reach_it(run_copy, tmp_path, module, rerun, left_alone):
    checkout = tmp_path / "checkout"
    for name in ("src", "workflow", "envs", "config"):
        shutil.copytree(ROOT / name, checkout / name, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copy2(ROOT / "Snakefile", checkout)
    for edited, line in ((module, "print(end='')"), ("geometry/poses.py", "# a comment")):
        with (checkout / "src" / "surepose" / edited).open("a") as file:
            file.write(f"{line}\n")
    jobs = planned(run_copy, SMALL_RUN, environment={"PYTHONPATH": str(checkout / "src")})
    assert rerun in jobs and not left_alone & set(jobs)


def test_no_rerun_loses_the_last_good_calibration(run_copy):
    path = run_copy / "results/small/calibration.json"
    good = path.read_bytes()
    printed = run_workflow(run_copy, SMALL_RUN | {"calibration": "none"}, "calibration")
    assert "is kept from an earlier run" in printed and path.read_bytes() == good
    (run_copy / "results/small/work/photos/0000/observations.h5").write_text("damaged")
    assert "Error in rule calibration" in run_workflow(run_copy, SMALL_RUN, "calibration", check=False)
    assert path.read_bytes() == good


def test_an_unlabelled_copy_with_faults_gets_the_same_poses_and_bounds(run_copy):
    """Also: boxes from a file, useless ones among them, a damaged photo, and the user's own keypoints."""
    scene = run_copy / "scenes" / "test" / "000001"
    labels, info = (json.loads((scene / f"scene_gt{kind}.json").read_text()) for kind in ("", "_info"))
    K = np.reshape(json.loads((scene / "scene_camera.json").read_text())["0"]["cam_K"], (3, 3))
    points, rng = np.random.default_rng(0).uniform(-45, 45, (8, 3)), np.random.default_rng(1)
    records = []
    for im_id, instances in labels.items():
        for label, extent in zip(instances, info[im_id]):
            in_camera = points @ np.reshape(label["cam_R_m2c"], (3, 3)).T + label["cam_t_m2c"]
            ids = {"scene_id": 1, "image_id": int(im_id), "category_id": label["obj_id"]}
            seen = (project(in_camera, K) + rng.normal(0, 1, (8, 2))).tolist()
            records.append(
                ids | {"score": extent["visib_fract"], "bbox": extent["bbox_obj"], "keypoints": seen}
            )
    records[1]["bbox"], records[4]["bbox"] = [900, 50, 40, 40], [50, 50, 0, 0]
    del records[7]
    (run_copy / "found.json").write_text(json.dumps(records))
    (run_copy / "points.json").write_text(json.dumps({"1": points.tolist(), "2": points.tolist()}))
    photo = scene / "rgb" / "000003.png"
    photo.write_bytes(photo.read_bytes()[:5000])
    config = SMALL_RUN | {
        "name": "first",
        "boxes": "found.json",
        "keypoints": {"file": "points.json", "detections": "found.json"},
    }
    run_workflow(run_copy, config, "poses", "bounds")

    detections = table(run_copy, "detections.csv", "first")
    failed = detections[~detections.status.isin(["ok", "declined"])]
    assert list(failed[failed.obj_id == 2].status) == [
        "box_outside_photo",
        "empty_box",
        "no_box",
        "unreadable_photo",
    ]
    assert failed.message.notna().all() and failed.R.isna().all()

    for path in scene.glob("scene_gt*.json"):
        path.unlink()
    second = config | {"name": "second", "calibration": "results/first/calibration.json"}
    run_workflow(run_copy, second, "poses", "bounds", "tables")
    first_poses, second_poses = (
        table(run_copy, "poses.csv", run).drop(columns="time") for run in ("first", "second")
    )
    pd.testing.assert_frame_equal(first_poses, second_poses)
    before, after = (table(run_copy, "bounds.csv", run) for run in ("first", "second"))
    pd.testing.assert_frame_equal(
        before, after[after.im_id.isin(before.im_id)].reset_index(drop=True), check_dtype=False
    )
    assert set(after.im_id) == set(range(12)) and {"pose", "purse_ball"} <= set(
        after[after.status == "ok"].method
    )
    assert pose_from_cells(*after.dropna(subset="R").iloc[0][["R", "t"]]).t[2] > 500

    for record in records:
        record["bbox"][1] += 1
    (run_copy / "found.json").write_text(json.dumps(records))
    assert "the box source changed" in run_workflow(run_copy, second, "calibration", check=False)


def test_a_bad_key_stops_the_run_before_any_job(tmp_path):
    output = run_workflow(tmp_path, SMALL_RUN | {"epsilonn": 0.1}, check=False)
    assert "`epsilonn` is unknown. Did you mean `epsilon`?" in output
    assert "Traceback" not in output and not (tmp_path / "results").exists()
