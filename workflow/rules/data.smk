if "made_up" in PLAN.source:

    checkpoint scenes:
        """Render made-up parts in clutter, as a BOP dataset."""
        output:
            folder=directory(RESULTS + "/scenes"),
        log:
            LOGS + "/scenes.log",
        conda:
            ENVIRONMENT
        threads: workflow.cores
        resources:
            mem_mb=2000,
            runtime=60,
        params:
            **PLAN.source["made_up"],
            renderer=config["templates"]["renderer"],
            rerun_on=watched("scenes"),
        script:
            "../scripts/scenes.py"


if PLAN.must_download:

    checkpoint download:
        """Fetch BOP's archives into the dataset's folder."""
        output:
            receipt=temp(RESULTS + "/work/download.json"),
        log:
            LOGS + "/download.log",
        localrule: True
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            mem_mb=500,
            runtime=600,
        params:
            folder=value(PLAN.source["bop"]),
            **PLAN.source["download"],
        script:
            "../scripts/download.py"


rule weights:
    """Fetch the backbone."""
    output:
        receipt=RESULTS + "/work/weights.json",
    log:
        LOGS + "/weights.log",
    localrule: True
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=500,
        runtime=60,
    params:
        features=value(config["features"]),
        store=value(PLAN.store),
        rerun_on=value(PLAN.model_stamps),
    script:
        "../scripts/weights.py"


rule split:
    """Assign each photo to calibration or test."""
    input:
        dataset_exists,
    output:
        split=RESULTS + "/split.csv",
    log:
        LOGS + "/split.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=500,
        runtime=10,
    params:
        photo_ids=lambda wildcards: [[photo["scene_id"], photo["im_id"]] for photo in plan().dataset.photos],
        labelled=lambda wildcards: list(calibration_labels(wildcards)),
        **config["split"],
        rerun_on=watched("split"),
    script:
        "../scripts/split.py"


rule choose_boxes:
    """Pick a shard's boxes from a detections file or the ground truth."""
    input:
        dataset_exists,
    output:
        boxes=SHARD + "/boxes.json",
    log:
        LOGS + "/choose_boxes/{shard}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        photos=these_photos,
        obj_ids=object_ids,
        source=value(config["boxes"]),
        min_score=config["min_box_score"],
        labels=box_labels,
        rerun_on=watched("boxes", "boxes", labels=config["boxes"] in TRUE_BOXES),
    script:
        "../scripts/choose_boxes.py"


rule cut_crops:
    """Cut a crop around each of a shard's boxes."""
    input:
        boxes=SHARD + "/boxes.json",
    output:
        crops=SHARD + "/crops.h5",
    log:
        LOGS + "/cut_crops/{shard}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=30,
    params:
        photos=these_photos,
        obj_ids=object_ids,
        size=config["features"]["size"],
        rerun_on=watched("crops"),
    script:
        "../scripts/cut_crops.py"


rule crops:
    input:
        each_shard(rules.cut_crops.output.crops),
        rules.split.output,
    output:
        touch(RESULTS + "/work/crops.done"),
    localrule: True
