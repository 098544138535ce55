from surepose.stages.crops import cut_crops
from surepose.stages.job import run_job

run_job(snakemake, cut_crops)
