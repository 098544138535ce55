if SEARCHED:

    rule detect:
        """Search a shard's photos for every object."""
        input:
            each_object(rules.build_gallery.output.receipt),
            aggregator=USED_AGGREGATOR,
            trained=trained_parts,
        output:
            boxes=f"{SHARD}/boxes.h5",
        log:
            f"{LOGS}/detect/{{shard}}.log",
        conda:
            ENVIRONMENT
        threads: share_of_cores("shards")
        resources:
            mem_mb=memory_for_galleries,
            runtime=120,
            gpu=GPUS,
        params:
            photos=these_photos,
            objects=all_objects,
            settings=settings(OnboardingSettings),
            rerun_on=watched("detect"),
        script:
            "../scripts/detect.py"

else:

    rule choose_boxes:
        """Pick a shard's boxes from a detections file or the ground truth."""
        input:
            dataset_exists,
        output:
            boxes=f"{SHARD}/boxes.h5",
        log:
            f"{LOGS}/choose_boxes/{{shard}}.log",
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            mem_mb=2000,
            runtime=10,
        params:
            photos=these_photos,
            obj_ids=object_ids,
            source=value(SETTINGS.boxes),
            min_score=SETTINGS.min_box_score,
            labels=box_labels,
            store=value(PLAN.store),
            rerun_on=watched("boxes", "boxes", labels=SETTINGS.boxes in TRUE_BOXES),
        script:
            "../scripts/choose_boxes.py"


rule cut_crops:
    """Cut a crop around each of a shard's boxes."""
    input:
        boxes=f"{SHARD}/boxes.h5",
    output:
        crops=f"{SHARD}/crops.h5",
    log:
        f"{LOGS}/cut_crops/{{shard}}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=30,
    params:
        photos=these_photos,
        obj_ids=object_ids,
        size=SETTINGS.features.size,
        rerun_on=watched("crops"),
    script:
        "../scripts/cut_crops.py"


rule crops:
    input:
        each_shard(rules.cut_crops.output.crops),
        rules.split.output,
    output:
        touch(f"{RESULTS}/work/crops.done"),
    localrule: True
