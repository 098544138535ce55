from surepose.stages.job import run_job
from surepose.stages.refine import refine

run_job(snakemake, refine)
