rule views:
    """Write each group's joint poses and bounds."""
    input:
        joints=each_batch,
        calibration=rules.calibration.output.calibration,
        split=rules.split.output.split,
        drift=rules.drift.output.verdict,
    output:
        table=f"{RESULTS}/views.csv",
    log:
        f"{LOGS}/views.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=30,
    params:
        groups=lambda wildcards: plan().dataset.groups,
        objects=all_objects,
        labels=all_labels,
        settings=settings(BoundSettings),
        store=value(PLAN.store),
        rerun_on=watched("views", labels=True),
    script:
        "../scripts/views.py"
