rule calibration:
    """Score the calibration photos, or check that an earlier calibration applies."""
    input:
        MAIN_WEIGHTS,
        each_object(rules.render_templates.output.receipt),
        shards=each_shard(
            rules.cut_crops.output.crops
            if SETTINGS.calibration_file
            else rules.keypoints.output.observations
        ),
        split=rules.split.output.split,
        joints=[] if SETTINGS.calibration_file else each_batch,
        aggregator=USED_AGGREGATOR,
        trained=trained_parts,
    output:
        calibration=f"{RESULTS}/work/calibration.json",
        published=update(f"{RESULTS}/calibration.json"),  # any other output is removed before its job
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
        root=lambda wildcards: plan().dataset.root and str(plan().dataset.root),
        views=lambda wildcards: plan().views,
        box_source=lambda wildcards: plan().box_source,
        earlier=value(SETTINGS.calibration_file),
        teamwork=teamwork,
        settings=settings(PoseSettings),
        bounds=settings(BoundSettings),
        rerun_on=watched("calibrate", "calibration", "keypoints.file", labels=SETTINGS.calibration == "split"),
    script:
        "../scripts/calibration.py"


rule drift:
    """Check whether the photos are like the calibration's."""
    input:
        observations=each_shard(rules.keypoints.output.observations),
        calibration=rules.calibration.output.calibration,
    output:
        verdict=f"{RESULTS}/drift.json",
    log:
        f"{LOGS}/drift.log",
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
        rerun_on=watched("drift"),
    script:
        "../scripts/drift.py"


rule bound:
    """Bound the errors of a shard's test photos."""
    input:
        observations=rules.keypoints.output.observations,
        calibration=rules.calibration.output.calibration,
        split=rules.split.output.split,
        drift=rules.drift.output.verdict,
    output:
        rows=f"{SHARD}/bounds.csv",
    log:
        f"{LOGS}/bound/{{shard}}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=1440 if SETTINGS.solver == "sdp" else 30,
    params:
        objects=all_objects,
        settings=settings(BoundSettings),
        together=together,
        store=value(PLAN.store),
        rerun_on=watched("bounds"),
    script:
        "../scripts/bound.py"


rule bounds:
    """Write every test photo's bounds."""
    input:
        rows=each_shard(rules.bound.output.rows),
    output:
        bounds=f"{RESULTS}/bounds.csv",
    log:
        f"{LOGS}/bounds.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        rerun_on=watched("bounds"),
    script:
        "../scripts/bounds.py"
