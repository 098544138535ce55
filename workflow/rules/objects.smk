rule render_templates:
    """Read an object's mesh, find its symmetries and render its views."""
    input:
        dataset_exists,
    output:
        receipt=f"{OBJECT}/templates.json",
    log:
        f"{LOGS}/render_templates/{{obj}}.log",
    conda:
        ENVIRONMENT
    threads: share_of_cores("objects")
    resources:
        mem_mb=3500,
        runtime=30,
    params:
        entry=this_object,
        templates=setting("templates"),
        store=value(PLAN.store),
        rerun_on=watched("templates"),
    script:
        "../scripts/render_templates.py"


rule templates:
    input:
        each_object(rules.render_templates.output.receipt),
    output:
        touch(f"{RESULTS}/work/templates.done"),
    localrule: True


rule embed_templates:
    """Run the backbone on an object's templates."""
    input:
        rules.render_templates.output,
        MAIN_WEIGHTS,
    output:
        receipt=f"{OBJECT}/features.json",
    log:
        f"{LOGS}/embed_templates/{{obj}}.log",
    conda:
        ENVIRONMENT
    threads: share_of_cores("objects")
    resources:
        mem_mb=2000,
        runtime=60,
        gpu=GPUS,
    params:
        entry=this_object,
        settings=settings(OnboardingSettings),
        rerun_on=watched("features"),
    script:
        "../scripts/embed_templates.py"


rule build_gallery:
    """Reduce an object's template features to what retrieval needs, and fit its objectness head for a search."""
    input:
        rules.embed_templates.output,
        aggregator=USED_AGGREGATOR,
    output:
        receipt=f"{OBJECT}/gallery.json",
    log:
        f"{LOGS}/build_gallery/{{obj}}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=20,
        gpu=GPUS,
    params:
        entry=this_object,
        settings=settings(OnboardingSettings),
        searched=SEARCHED,
        rerun_on=watched("retrieve"),
    script:
        "../scripts/build_gallery.py"


rule train_part:
    """Learn a head and a refiner from an object's mesh, or take those of the calibration."""
    input:
        rules.build_gallery.output,
    output:
        weights=update(TRAINED),
    log:
        f"{LOGS}/train_part/{{obj}}.log",
    conda:
        ENVIRONMENT
    threads: 1  # other counts round the gradients differently, which moves poses
    resources:
        mem_mb=int(1500 + 1500 * max(1, SETTINGS.training_effort)),
        runtime=int(30 * max(1, SETTINGS.training_effort)),
        gpu=GPUS,
    params:
        entry=this_object,
        settings=settings(OnboardingSettings),
        keypoints=setting("keypoints"),
        effort=SETTINGS.training_effort,
        earlier=value(SETTINGS.calibration_file),
        rerun_on=watched("train", "calibration", "keypoints.file"),
    script:
        "../scripts/train_part.py"


rule trained:
    input:
        each_object(TRAINED),
    output:
        touch(f"{RESULTS}/work/trained.done"),
    localrule: True
