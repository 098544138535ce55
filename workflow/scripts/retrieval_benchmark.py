from surepose.stages.job import run_job
from surepose.stages.retrieval_benchmark import tabulate_retrieval

run_job(snakemake, tabulate_retrieval)
