from surepose.stages.job import run_job
from surepose.stages.retrieve import build_gallery

run_job(snakemake, build_gallery)
