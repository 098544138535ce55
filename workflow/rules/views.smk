rule views:
    """Write each group's joint poses and bounds."""
    input:
        joints=each_batch,
        calibration=rules.calibration.output.calibration,
        split=rules.split.output.split,
        drift=rules.bounds.output.drift,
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
        config=value(PLAN.settings("epsilon", "confidence", "decline_below", "solver", "tolerance")),
        store=value(PLAN.store),
        rerun_on=watched("views", labels=True),
    script:
        "../scripts/views.py"
