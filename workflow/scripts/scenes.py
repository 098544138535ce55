from surepose.stages.job import run_job
from surepose.stages.scenes import make_scenes

run_job(snakemake, make_scenes)
