rule embed_training_pictures:
    """Run the backbone on an object's renders and labelled crops."""
    input:
        training_data_exists,
        rules.embed_templates.output,
    output:
        receipt=f"{OBJECT}/training.json",
    log:
        f"{LOGS}/embed_training_pictures/{{obj}}.log",
    conda:
        ENVIRONMENT
    threads: share_of_cores("objects")
    resources:
        mem_mb=2000,
        runtime=60,
        gpu=GPUS,
    params:
        entry=this_object,
        labelled=training_photos,
        onboarding=settings(OnboardingSettings),
        settings=setting("aggregator"),
        rerun_on=watched("aggregator"),
    script:
        "../scripts/embed_training_pictures.py"


if SETTINGS.aggregator.trains:

    rule aggregator:
        """Train the aggregator on cached features."""
        input:
            training_data_exists,
            each_object(rules.embed_training_pictures.output.receipt),
        output:
            weights=update(AGGREGATOR),
            curve=f"{RESULTS}/tables/training_curve.csv",
        log:
            f"{LOGS}/aggregator.log",
        conda:
            ENVIRONMENT
        threads: 1  # other counts round the gradients differently, which moves poses
        resources:
            mem_mb=3000,
            runtime=240,
            gpu=GPUS,
        params:
            objects=all_objects,
            labelled=training_photos,
            photos_of_run=lambda wildcards: all_photos(wildcards) if training_photos(wildcards) else [],
            onboarding=settings(OnboardingSettings),
            settings=setting("aggregator"),
            rerun_on=watched("aggregator"),
        script:
            "../scripts/aggregator.py"

else:

    rule take_over_aggregator:
        """Keep a copy of trained weights beside the calibration that depends on them."""
        input:
            SETTINGS.aggregator.weights or [],
        output:
            update(AGGREGATOR),
        log:
            f"{LOGS}/take_over_aggregator.log",
        localrule: True
        conda:
            ENVIRONMENT
        threads: 1
        resources:
            mem_mb=100,
            runtime=5,
        params:
            rerun_on=PLAN.file_digests.get("aggregator.weights"),
        shell:
            "cp {input:q} {output:q} 2> {log:q}"


RECIPE = SETTINGS.refiner_training


rule refiner:
    """Train the refiner from nothing on made-up shapes. No other rule needs it: the package has weights."""
    output:
        weights=f"{RESULTS}/refiner/refiner.safetensors",
        curve=f"{RESULTS}/refiner/training_curve.csv",
        card=f"{RESULTS}/refiner/refiner.md",
    log:
        f"{LOGS}/refiner.log",
    conda:
        ENVIRONMENT
    threads: min(CORES, 16)
    resources:
        # For a round's pairs and a batch's activations, which a GPU holds itself.
        mem_mb=4000 if GPUS else 4000 + int(1.5 * RECIPE.shapes + 25 * RECIPE.batch),
        runtime=240 if GPUS else 2880,
        gpu=GPUS,
    params:
        settings=setting("refiner_training"),
        store=value(PLAN.store),
        rerun_on=watched("refiner"),
    script:
        "../scripts/refiner.py"
