from surepose.stages.job import run_job
from surepose.stages.retrieval_benchmark import run_split

run_job(snakemake, run_split)
