rule embed_crops:
    """Run the backbone on a shard's crops."""
    input:
        MAIN_WEIGHTS,
        crops=rules.cut_crops.output.crops,
    output:
        receipt=f"{SHARD}/features.json",
    log:
        f"{LOGS}/embed_crops/{{shard}}.log",
    conda:
        ENVIRONMENT
    threads: share_of_cores("shards")
    resources:
        mem_mb=2000,
        runtime=60,
        gpu=GPUS,
    params:
        features=setting("features"),
        store=value(PLAN.store),
        rerun_on=watched("features"),
    script:
        "../scripts/embed_crops.py"


rule features:
    input:
        each_object(rules.embed_templates.output.receipt),
        each_shard(rules.embed_crops.output.receipt),
    output:
        touch(f"{RESULTS}/work/features.done"),
    localrule: True


rule retrieve:
    """Find each crop's best templates, and poses from their matches."""
    input:
        each_object(rules.build_gallery.output.receipt),
        rules.embed_crops.output,
        crops=rules.cut_crops.output.crops,
        aggregator=USED_AGGREGATOR,
        trained=trained_parts,
    output:
        hypotheses=f"{SHARD}/hypotheses.h5",
    log:
        f"{LOGS}/retrieve/{{shard}}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=memory_for_galleries,
        runtime=60,
        gpu=GPUS,
    params:
        objects=all_objects,
        settings=settings(OnboardingSettings),
        preset=SETTINGS.preset,
        rerun_on=watched("retrieve"),
    script:
        "../scripts/retrieve.py"


rule retrieval:
    input:
        each_shard(rules.retrieve.output.hypotheses),
    output:
        touch(f"{RESULTS}/work/retrieval.done"),
    localrule: True


rule refine:
    """Refine the hypotheses, and keep the best for each box."""
    input:
        hypotheses=rules.retrieve.output.hypotheses,
        trained=trained_parts,
    output:
        fits=f"{SHARD}/fits.h5",
    log:
        f"{LOGS}/refine/{{shard}}.log",
    conda:
        ENVIRONMENT
    threads: share_of_cores("shards")
    resources:
        mem_mb=2000,
        runtime=60,
        gpu=GPUS,
    params:
        photos=these_photos,
        objects=all_objects,
        settings=settings(OnboardingSettings),
        preset=SETTINGS.preset,
        searched=SEARCHED,
        table=lambda wildcards: teamwork(wildcards)["table"] if SETTINGS.together else None,
        rerun_on=watched("refine"),
    script:
        "../scripts/refine.py"


rule keypoints:
    """Give each pose its status and its keypoints."""
    input:
        fits=rules.refine.output.fits,
        trained=trained_parts,
    output:
        observations=f"{SHARD}/observations.h5",
    log:
        f"{LOGS}/keypoints/{{shard}}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=20,
    params:
        photos=these_photos,
        objects=all_objects,
        settings=settings(PoseSettings),
        searched=SEARCHED,
        rerun_on=watched("keypoints", "keypoints.file", "keypoints.detections"),
    script:
        "../scripts/keypoints.py"


rule poses:
    """Write every photo's poses."""
    input:
        observations=each_shard(rules.keypoints.output.observations),
    output:
        poses=f"{RESULTS}/poses.csv",
        detections=f"{RESULTS}/detections.csv",
    log:
        f"{LOGS}/poses.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=30,
    params:
        objects=all_objects,
        photos=all_photos,
        camera_pose=value(PLAN.camera_pose),
        store=value(PLAN.store),
        rerun_on=watched("poses", "dataset.camera_pose"),
    script:
        "../scripts/poses.py"
