from surepose.report.page import template_digests


rule plot_bounds:
    """Plot each bound against its true error."""
    input:
        checks=rules.tabulate_bounds.output.checks,
    output:
        plot=f"{RESULTS}/tables/bound_against_error.png",
    log:
        f"{LOGS}/plot_bounds.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    params:
        settings=settings(BoundSettings),
        rerun_on=watched("report_plot"),
    script:
        "../scripts/report_plot.py"


rule report:
    """Write the run's results as one page."""
    input:
        crops=each_shard(rules.cut_crops.output.crops),
        observations=each_shard(rules.keypoints.output.observations),
        detections=rules.poses.output.detections,
        bounds=rules.bounds.output.bounds,
        calibration=rules.calibration.output.calibration,
        split=rules.split.output.split,
        drift=rules.drift.output.verdict,
        views=views_table,
        tables=table_files,
        plot=lambda wildcards: rules.plot_bounds.output.plot if table_files(wildcards) else [],
        curve=rules.aggregator.output.curve if SETTINGS.aggregator.trains else [],
    output:
        page=f"{RESULTS}/report.html",
    log:
        f"{LOGS}/report.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=30,
    params:
        logs=value(LOGS),
        objects=all_objects,
        shards=lambda wildcards: list(plan().shards.values()),
        labels=all_labels,
        settings=value(SETTINGS.model_dump()),
        together=together,
        rerun_on=lambda wildcards: watched("report", labels=True)(wildcards) + template_digests(),
    script:
        "../scripts/report.py"
