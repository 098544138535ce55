# These reach into Snakemake, which has no setting for either, so pyproject.toml caps its version.
# tests/test_workflow.py checks both: raise the cap once it passes on a later version.


@cache
def remake_missing_files():
    """Snakemake records a failed job's new settings as done and deletes its output. It would then trust the
    stale files after it, since it remakes a missing file only for a job that has another reason to run."""
    names = {"obj": PLAN.objects, "shard": PLAN.shards, "batch": PLAN.batches, "backbone": PLAN.backbones}
    names |= {"aggregator": SETTINGS.retrieval_benchmark.aggregators, "split": [1, 2, 3]}
    patterns = [str(pattern) for each in workflow.rules for pattern in getattr(rules, each.name).output]
    files = expand(patterns, allow_missing=True, **{name: list(values) for name, values in names.items()})
    workflow.dag.forcefiles.update(file for file in files if not os.path.exists(file))
    workflow.dag.forcefiles.update(PLAN.stand_in_renders())


onstart:
    # With a limit on the rate of jobs, each finished job leaves a timer that wakes the scheduler every
    # second for good, so a run of a few hundred jobs spends a core on that. Nobody needs the default limit.
    limiter = workflow.scheduler.job_rate_limiter
    if limiter and (limiter.max_jobs, limiter.timespan) == (100, 1):
        workflow.scheduler.job_rate_limiter = None
