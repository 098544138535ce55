"""report.html: from a real run, in a browser, and the judgements that it rests on."""

import base64
import html
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image

from surepose.geometry.crops import CropCamera, aim_at, intrinsics
from surepose.geometry.poses import project
from surepose.io.meshes.ply_writer import write_ply
from surepose.io.tables import read_table
from surepose.render.synthetic.scenes import SIZE, K, Scenes
from surepose.render.synthetic.shapes import PARTS
from surepose.report.chance import chance_range, coverage_curves, verdict
from surepose.report.figures import bound_against_error
from surepose.report.levels import levels_of
from surepose.report.panels import SIDE, sets_path
from surepose.report.published import LMO_DIAMETERS, LMO_K, is_lmo
from surepose.report.selection import MOST_CARDS, capped
from surepose.report.timing import time_per_stage
from surepose.settings.estimation import BoundSettings
from surepose.stages.plan import Plan, load_config
from surepose.stages.report import write_report
from surepose.uncertainty.conformal import coverage_range, quantile
from surepose.uncertainty.keypoints import KeypointSets

SNAKEFILE = Path(__file__).parents[1] / "Snakefile"
NAMES = ['<b>a & "b"</b>', r"$\frac{$ </script> {{ 7 * 7 }}"]
CHROMIUM_FLAGS = [
    *("--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"),
    *("--disable-background-networking", "--disable-component-update"),
]
PROBE = """<script>addEventListener("load", () => {
  const all = (selector) => [...document.querySelectorAll(selector)];
  const shown = () => all(".card").filter((card) => card.offsetHeight).map((card) => card.dataset.object);
  const filter = document.getElementById("object-filter"), byFilter = {};
  for (const option of filter.options) {
    filter.value = option.value;
    filter.dispatchEvent(new Event("change"));
    byFilter[option.text] = shown();
  }
  document.body.textContent = JSON.stringify({
    byFilter,
    names: all(".card .name").map((name) => name.textContent),
    markupInNames: all(".name *, option *").length,
    imageWidths: all("img").map((image) => image.naturalWidth),
  });
});</script>"""


def snakemake(folder: Path) -> str:
    command = [sys.executable, "-m", "snakemake", "report", "--snakefile", SNAKEFILE, "--cores", "1"]
    done = subprocess.run([*command, "--configfile", "run.yaml"], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stderr


@pytest.fixture(scope="module")
def unlabelled(tmp_path_factory):
    """The results of a user's own project: two oddly named parts, two photos and one that is broken."""
    folder = tmp_path_factory.mktemp("project")
    (folder / "photos").mkdir()
    meshes = [PARTS[name]()[0] for name in ("bracket", "carton")]
    scenes, boxes = Scenes(meshes, 0, "rasteriser"), []
    for number, mesh in enumerate(meshes, 1):
        write_ply(folder / f"{number}.ply", mesh)
    for im_id in range(2):
        image, labels = scenes.photo(im_id)
        Image.fromarray(image).save(folder / "photos" / f"{im_id}.png")
        boxes += [
            {"scene_id": 1, "image_id": im_id, "category_id": number, "score": 1, "bbox": label.box}
            for number, label in enumerate(labels, 1)
        ]
    (folder / "photos" / "2.png").write_text("not a photo")
    (fx, _, cx), (_, fy, cy), _ = K.tolist()
    camera = {"fx": fx, "fy": fy, "cx": cx, "cy": cy, "width": SIZE[0], "height": SIZE[1]}
    (folder / "camera.json").write_text(json.dumps(camera))
    (folder / "boxes.json").write_text(json.dumps(boxes))
    objects = [{"mesh": f"{number}.ply", "name": name} for number, name in enumerate(NAMES, 1)]
    config = {
        "name": "own",
        "dataset": {"objects": objects, "units": "mm", "camera": "camera.json", "images": "photos"},
        "boxes": "boxes.json",
        "methods": ["pose"],
        "preset": "fast",
        "templates": {"views": "coarse_sphere", "turns": 1, "renderer": "rasteriser"},
        "store": str(folder / "store"),
    }
    (folder / "run.yaml").write_text(yaml.safe_dump(config))
    snakemake(folder)
    return folder / "results" / "own"


def page_of(results: Path) -> str:
    return (results / "report.html").read_text("utf-8")


def text_of(page: str, element_id: str, tag: str = "div") -> str:
    """From the element's start to the next end of a `tag`."""
    inner = re.search(rf'id="{element_id}">(.*?)</{tag}>', page, re.DOTALL)[1]
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", inner)).split())


def card_values(page: str, name: str) -> list[float]:
    return [float(value) for value in re.findall(rf'data-{name}="([^"]*)"', page)]


def assert_is_self_contained(page: str) -> None:
    references = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert references and all(each.startswith(("data:", "#")) for each in references)
    assert {each[1:] for each in references if each[0] == "#"} <= set(re.findall(r'id="([^"]*)"', page))
    assert "url(" not in page and "@import" not in page


def assert_labelled_report(results: Path) -> None:
    """For a finished run with ground truth, enough photos to calibrate, and `pose` as its first method."""
    page, tables = page_of(results), results / "tables"
    assert_is_self_contained(page)
    accuracy = read_table(tables / "accuracy.csv").iloc[-1]
    assert f"{accuracy.median_rotation_deg:.1f}°" in text_of(page, "how-accurate")
    assert f"{accuracy.ar_mssd:.1%}" in text_of(page, "accuracy")
    stated = float(re.search(r"ε = ([\d.]+)", text_of(page, "how-tight"))[1])
    coverage = read_table(tables / "coverage.csv")
    [overall] = coverage[
        (coverage.obj_id == "all") & (coverage.method == "pose") & (coverage.epsilon == stated)
    ].itertuples()
    assert f"{overall.median_rotation_deg:.1f}°" in text_of(page, "how-tight")
    assert f"{overall.coverage:.1%} That share of {overall.bounded} bounds" in text_of(page, "coverage")
    for heading in ("Accuracy against occlusion", "Coverage against ε", "Bound against true error"):
        assert f"<h3>{heading}</h3>" in page
    assert ('id="training"' in page) == (tables / "training_curve.csv").exists()
    assert base64.b64encode((tables / "bound_against_error.png").read_bytes()).decode() in page
    errors = card_values(page, "error")
    assert len(set(errors)) > 1 and errors == sorted(errors, reverse=True)
    for kind in ("estimate", "truth", "sets", "sample"):
        assert f'<path class="{kind}" d="M' in page


def test_without_labels_the_page_says_what_it_cannot_know(unlabelled):
    page = page_of(unlabelled)
    assert_is_self_contained(page)
    assert "Not measured" in text_of(page, "how-accurate")
    assert "There is no calibration" in text_of(page, "how-tight")
    assert "Not checked" in text_of(page, "coverage")
    assert re.search(r"unreadable_photo 2 .* 2\.png", text_of(page, "gaps"))
    assert "refine 1 " in text_of(page, "time", "section")
    assert not (unlabelled / "tables").exists()


def test_without_labels_the_lowest_score_comes_first(unlabelled):
    scores = card_values(page_of(unlabelled), "score")
    assert len(scores) == 4 and scores == sorted(read_table(unlabelled / "poses.csv").score)


def test_names_stay_text(unlabelled):
    page = page_of(unlabelled)
    assert NAMES[0] not in page and page.count("</script>") == 1
    assert all(name in html.unescape(page) for name in NAMES)


def test_a_second_run_does_nothing(unlabelled):
    assert "Nothing to be done" in snakemake(unlabelled.parents[1])


def test_a_browser_shows_the_pictures_and_filters_by_object(unlabelled, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    probed = tmp_path / "report.html"
    probed.write_text(page_of(unlabelled) + PROBE, "utf-8")
    as_root = ["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []
    command = [chromium, *CHROMIUM_FLAGS, *as_root, f"--user-data-dir={tmp_path / 'profile'}", "--dump-dom"]
    dom = subprocess.run([*command, probed.as_uri()], capture_output=True, check=True, timeout=120).stdout
    seen = json.loads(html.unescape(re.search("<body>(.*)</body>", dom.decode(), re.DOTALL)[1]))
    assert sorted(seen["names"]) == sorted(NAMES * 2) and not seen["markupInNames"]
    assert len(seen["byFilter"].pop("All")) == 4
    assert seen["byFilter"] == {NAMES[0]: ["1", "1"], NAMES[1]: ["2", "2"]}
    assert len(seen["imageWidths"]) == 8 and all(seen["imageWidths"])


def test_a_run_without_detections_gets_a_page(unlabelled, tmp_path):
    plan = Plan(load_config([unlabelled.parents[1] / "run.yaml"], {}))
    for name in ("detections.csv", "bounds.csv"):
        read_table(unlabelled / name).head(0).to_csv(tmp_path / name, index=False)
    write_report(
        crops=sorted(unlabelled.glob("work/photos/*/crops.h5")),
        observations=sorted(unlabelled.glob("work/photos/*/observations.h5")),
        detections=tmp_path / "detections.csv",
        bounds=tmp_path / "bounds.csv",
        calibration=unlabelled / "calibration.json",
        split=unlabelled / "split.csv",
        page=tmp_path / "report.html",
        logs=tmp_path,
        objects=plan.dataset.objects,
        shards=list(plan.shards.values()),
        labels={},
        settings=plan.settings,
        together=True,
        drift=unlabelled / "drift.json",
    )
    page = page_of(tmp_path)
    assert_is_self_contained(page)
    assert "No poses" in text_of(page, "how-accurate") and "no poses to show" in text_of(
        page, "gallery", "section"
    )


def test_sound_bounds_fall_short_one_time_in_twenty_at_most():
    rng, sizes = np.random.default_rng(1), [(30, 40), (60, 25), (19, 80)]
    coverages = [
        np.concatenate([rng.random(tested) <= quantile(rng.random(n), 0.1) for n, tested in sizes]).mean()
        for _ in range(2000)
    ]
    low, _ = chance_range(sizes, 0.1)
    verdicts = pd.Series([verdict(each, 0.1, low) for each in coverages]).value_counts(normalize=True)
    assert 0.02 < verdicts["falls short"] < 0.06 and verdicts["within chance"] > 0.2


def test_with_endless_test_photos_only_the_calibration_varies():
    assert chance_range([(40, 10**7)], 0.1, 0.9) == pytest.approx(coverage_range(40, 0.1, 0.9), abs=0.005)


def test_each_object_is_judged_apart_and_declined_poses_do_not_count():
    rows = pd.DataFrame(
        {
            "obj_id": [1] * 100 + [2] * 110,
            "status": ["ok"] * 200 + ["declined"] * 10,
            "covered": [True] * 95 + [False] * 45 + [True] * 60 + [False] * 10,
        }
    ).assign(method="pose", epsilon=0.1, score=1, rotation_deg=5, translation_mm=9, within_tolerance=False)
    calibration = {(obj_id, "pose"): range(50) for obj_id in (1, 2)}
    [level] = levels_of(rows, rows, calibration, BoundSettings(methods=["pose"], confidence=None))
    assert [(row["coverage"], row["verdict"]) for row in level.objects] == [
        (0.95, "holds"),
        (0.6, "falls short"),
    ]
    assert (level.overall["bounded"], level.overall["detections"]) == (200, 210)


def test_the_curve_shows_a_shift_between_calibration_and_test():
    rng = np.random.default_rng(0)
    calibration = {(1, "pose"): rng.random(5000), (1, "purse_ball"): rng.random(5000)}
    test = {(1, "pose"): rng.random(5000), (1, "purse_ball"): 2 * rng.random(5000)}
    same, shifted = (curve for _, curve in coverage_curves(calibration, test, None).groupby("method"))
    assert np.allclose(same.coverage, 1 - same.epsilon, atol=0.03)
    assert (shifted.coverage < shifted.low).all()


def test_the_gallery_keeps_each_objects_worst_and_best_of_many():
    count = 70_000
    ranked = pd.DataFrame({"obj_id": np.arange(count) % 7, "score": np.linspace(0, 1, count)})
    chosen = capped(ranked, 0.5).index
    assert MOST_CARDS - 7 < len(chosen) <= MOST_CARDS and chosen.is_monotonic_increasing
    assert {*range(7), *range(count // 2, count // 2 + 7), *range(count - 7, count)} <= set(chosen)
    assert len(capped(ranked.assign(obj_id=ranked.index % 500), 0.5)) == MOST_CARDS


def test_the_scatter_plot_stays_small_for_many_bounds():
    values = np.random.default_rng(0).lognormal(2, 1, (70_000, 4))
    columns = ["rotation_deg", "translation_mm", "true_rotation_deg", "true_translation_mm"]
    checks = pd.DataFrame(values, columns=columns).assign(
        method="pose", epsilon=0.1, status="ok", covered=True
    )
    assert len(bound_against_error(checks, ["pose", "purse_ball"], 0.1)) < 300_000


def test_keypoint_sets_are_drawn_where_they_are_in_the_crop():
    crop_camera = CropCamera(aim_at(np.array([0.3, -0.2, 1])), intrinsics(1500, 448), 448)
    sets = KeypointSets(np.array([[500.0, 120]]), np.array([[[0.02, 0.01], [0.01, 0.01]]]))
    drawn = np.array(re.findall(r"(-?[\d.]+),(-?[\d.]+)", sets_path(crop_camera, K, sets)), float) - 0.5
    in_photo = project(crop_camera.resized(SIDE).rays(drawn), K)
    assert len(drawn) > 8 and np.allclose(sets.levels(in_photo[:, None]), 1, atol=0.03)


def test_lmo_is_known_by_its_content():
    photo = {"scene_id": 2, "camera": LMO_K}
    assert is_lmo(LMO_DIAMETERS, [photo])
    assert not is_lmo(LMO_DIAMETERS | {1: 80.0}, [photo])
    assert not is_lmo({1: LMO_DIAMETERS[1]}, [photo])
    assert not is_lmo(LMO_DIAMETERS, [photo, photo | {"scene_id": 1}])
    assert not is_lmo(LMO_DIAMETERS, [photo | {"camera": K.ravel().tolist()}])
    assert not is_lmo(LMO_DIAMETERS, [photo | {"camera": {"file": "camera.json"}}])


def test_time_is_summed_over_a_stages_finished_jobs(tmp_path):
    (tmp_path / "refine").mkdir()
    (tmp_path / "refine" / "0.log").write_text(
        "WARNING x\nINFO refine finished in 2.5 s, with at most 700 MB\n"
    )
    (tmp_path / "refine" / "1.log").write_text("INFO refine finished in 4.0 s, with at most 600 MB\n")
    (tmp_path / "poses.log").write_text("ERROR poses failed\n")
    assert time_per_stage(tmp_path).to_numpy().tolist() == [["refine", 2, 6.5, 700]]
