rule embed_for_benchmark:
    """Run one backbone on an object's templates, crops and renders, framed as the protocol asks."""
    input:
        benchmark_data_exists,
        WEIGHTS,
    output:
        receipt=f"{BENCHMARK}/objects/{{obj}}.json",
    log:
        f"{LOGS}/embed_for_benchmark/{{backbone}}_{{obj}}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=3500,
        runtime=120,
        gpu=GPUS,
    params:
        entry=this_object,
        sources=benchmark_sources,
        features=this_backbone,
        settings=value(PLAN.benchmark_protocol),
        store=value(PLAN.store),
        rerun_on=watched("retrieval_benchmark"),
    script:
        "../scripts/embed_for_benchmark.py"


rule run_benchmark_split:
    """Train one aggregator on a split's seen objects, and test it."""
    input:
        benchmark_features,
    output:
        crops=f"{BENCHMARK}/{{aggregator}}_{{split}}/crops.csv",
        curve=f"{BENCHMARK}/{{aggregator}}_{{split}}/training_curve.csv",
    log:
        f"{LOGS}/run_benchmark_split/{{backbone}}_{{aggregator}}_{{split}}.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=4000,
        runtime=480,
        gpu=GPUS,
    params:
        objects=all_objects,
        sources=benchmark_sources,
        features=this_backbone,
        run=this_benchmark_run,
        settings=value(PLAN.benchmark_protocol),
        store=value(PLAN.store),
        rerun_on=watched("retrieval_benchmark"),
    script:
        "../scripts/run_benchmark_split.py"


rule retrieval_benchmark:
    """The LINEMOD retrieval protocol's tables."""
    input:
        crops=expand(
            rules.run_benchmark_split.output.crops,
            backbone=PLAN.benchmark_backbones,
            aggregator=SETTINGS.retrieval_benchmark.aggregators,
            split=[1, 2, 3],
        ),
    output:
        table=f"{RESULTS}/tables/retrieval.csv",
        by_visibility=f"{RESULTS}/tables/retrieval_by_visibility.csv",
    log:
        f"{LOGS}/retrieval_benchmark.log",
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=10,
    params:
        has_occluded_set="occluded" in PLAN.sources,
        rerun_on=watched("retrieval_benchmark"),
    script:
        "../scripts/retrieval_benchmark.py"
