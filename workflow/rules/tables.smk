rule tabulate_accuracy:
    """Score the poses of all photos."""
    input:
        dataset_exists,
        poses=rules.poses.output.poses,
    output:
        errors=f"{RESULTS}/tables/errors.csv",
        accuracy=f"{RESULTS}/tables/accuracy.csv",
        visibility=f"{RESULTS}/tables/accuracy_by_visibility.csv",
    log:
        f"{LOGS}/tabulate_accuracy.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=60,
    params:
        objects=all_objects,
        photos=all_photos,
        labels=all_labels,
        rerun_on=watched("tables", labels=True),
    script:
        "../scripts/tabulate_accuracy.py"


rule tabulate_bounds:
    """Check the bounds of the test photos."""
    input:
        observations=each_shard(rules.keypoints.output.observations),
        bounds=rules.bounds.output.bounds,
        calibration=rules.calibration.output.calibration,
        split=rules.split.output.split,
        errors=rules.tabulate_accuracy.output.errors,
    output:
        checks=f"{RESULTS}/tables/bound_checks.csv",
        coverage=f"{RESULTS}/tables/coverage.csv",
        averages=f"{RESULTS}/tables/ransag.csv",
    log:
        f"{LOGS}/tabulate_bounds.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=60,
    params:
        objects=all_objects,
        photos=all_photos,
        labels=all_labels,
        settings=settings(BoundSettings),
        together=together,
        store=value(PLAN.store),
        rerun_on=watched("tables", labels=True),
    script:
        "../scripts/tabulate_bounds.py"


rule tables:
    input:
        table_files,
    output:
        touch(f"{RESULTS}/work/tables.done"),
    localrule: True
