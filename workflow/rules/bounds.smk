CALIBRATION_SETTINGS = (
    *("calibration", "boxes", "preset", "templates", "features"),
    *("keypoints", "decline_below", "epsilon", "confidence"),
)


rule calibration:
    """Score the calibration photos, or check that an earlier calibration applies."""
    input:
        MAIN_WEIGHTS,
        rendered=each_object(rules.render_templates.output.receipt),
        shards=each_shard(
            rules.cut_crops.output.crops if PLAN.reuses_calibration else rules.keypoints.output.observations
        ),
        split=rules.split.output.split,
        joints=[] if PLAN.reuses_calibration else each_batch,
        aggregator=USED_AGGREGATOR,
        trained=trained_parts,
    output:
        calibration=f"{RESULTS}/calibration.json",
    log:
        f"{LOGS}/calibration.log",
    priority: 1
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=60,
    params:
        objects=all_objects,
        labels=calibration_labels,
        label_file=lambda wildcards: plan().label_file,
        groups=group_ids,
        box_source=lambda wildcards: plan().box_source,
        config=lambda wildcards: PLAN.settings(*CALIBRATION_SETTINGS) | {"together": together(wildcards)},
        store=value(PLAN.store),
        rerun_on=watched(
            "calibrate", "calibration", "keypoints.file", labels=config["calibration"] == "split"
        ),
    script:
        "../scripts/calibration.py"


rule bound:
    """Bound the errors of a shard's test photos."""
    input:
        observations=rules.keypoints.output.observations,
        calibration=rules.calibration.output.calibration,
        split=rules.split.output.split,
    output:
        rows=f"{SHARD}/bounds.csv",
    log:
        f"{LOGS}/bound/{{shard}}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=1440 if config["solver"] == "sdp" else 30,
    params:
        objects=all_objects,
        config=value(
            PLAN.settings("methods", "epsilon", "confidence", "decline_below", "solver", "tolerance")
        ),
        store=value(PLAN.store),
        rerun_on=watched("bounds"),
    script:
        "../scripts/bound.py"


rule bounds:
    """Write every test photo's bounds, and check the photos for drift."""
    input:
        rows=each_shard(rules.bound.output.rows),
        observations=each_shard(rules.keypoints.output.observations),
        calibration=rules.calibration.output.calibration,
    output:
        bounds=f"{RESULTS}/bounds.csv",
        drift=f"{RESULTS}/drift.json",
    log:
        f"{LOGS}/bounds.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        objects=all_objects,
        groups=group_ids,
        split_scenes=lambda wildcards: list(calibration_labels(wildcards)),
        store=value(PLAN.store),
        rerun_on=watched("bounds"),
    script:
        "../scripts/bounds.py"
