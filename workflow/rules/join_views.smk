rule join_views:
    """Solve one pose from all views of each group in a batch."""
    input:
        observations=observations_of_batch,
    output:
        joint=f"{RESULTS}/work/views/{{batch}}.h5",
    log:
        f"{LOGS}/join_views/{{batch}}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=3500,
        runtime=60,
        gpu=GPUS,
    params:
        groups=lambda wildcards: plan().batches[wildcards.batch],
        objects=all_objects,
        settings=settings(PoseSettings),
        rerun_on=watched("join_views"),
    script:
        "../scripts/join_views.py"
