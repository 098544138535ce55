if PLAN.made_up:

    checkpoint scenes:
        """Render made-up parts in clutter, as a BOP dataset."""
        output:
            folder=directory(f"{RESULTS}/scenes"),
        log:
            f"{LOGS}/scenes.log",
        conda:
            ENVIRONMENT
        threads: CORES
        resources:
            mem_mb=2000 * PLAN.made_up.zoom,
            runtime=60,
        params:
            **PLAN.made_up.model_dump(),
            renderer=SETTINGS.templates.renderer,
            rerun_on=watched("scenes"),
        script:
            "../scripts/scenes.py"


checkpoint download:
    """Fetch BOP's archives into a dataset's folder."""
    output:
        receipt=f"{RESULTS}/work/downloads/{{role}}.json",
    log:
        f"{LOGS}/download/{{role}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=500,
        runtime=600,
    params:
        source=lambda wildcards: PLAN.downloads[wildcards.role],
        rerun_on=time.time(),  # asked for only when the folder is missing, whatever an old receipt says
    script:
        "../scripts/download.py"


rule weights:
    """Fetch a backbone."""
    output:
        receipt=WEIGHTS,
    log:
        f"{LOGS}/weights/{{backbone}}.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=500,
        runtime=60,
    params:
        features=this_backbone,
        store=value(PLAN.store),
        rerun_on=lambda wildcards: PLAN.model_stamps(wildcards.backbone),
    script:
        "../scripts/weights.py"


rule split:
    """Assign each photo to calibration or test."""
    input:
        dataset_exists,
    output:
        split=f"{RESULTS}/split.csv",
    log:
        f"{LOGS}/split.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=500,
        runtime=10,
    params:
        **SETTINGS.split.model_dump(),
        photo_ids=lambda wildcards: [[photo["scene_id"], photo["im_id"]] for photo in plan().dataset.photos],
        groups=group_ids,
        labelled=lambda wildcards: list(calibration_labels(wildcards)),
        rerun_on=watched("split"),
    script:
        "../scripts/split.py"


rule record:
    """Note the run's complete settings, seeds included, and the versions that ran it."""
    output:
        record=f"{RESULTS}/run.json",
    log:
        f"{LOGS}/record.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=500,
        runtime=5,
    params:
        config=value(SETTINGS.model_dump()),
        rerun_on=watched("record"),
    script:
        "../scripts/record.py"
