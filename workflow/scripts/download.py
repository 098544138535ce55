from surepose.stages.download import download
from surepose.stages.job import run_job

run_job(snakemake, download)
