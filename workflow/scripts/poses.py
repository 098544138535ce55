from surepose.stages.job import run_job
from surepose.stages.poses import collect_poses

run_job(snakemake, collect_poses)
