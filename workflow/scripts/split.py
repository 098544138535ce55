from surepose.stages.job import run_job
from surepose.stages.split import split_photos

run_job(snakemake, split_photos)
