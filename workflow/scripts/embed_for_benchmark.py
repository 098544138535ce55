from surepose.stages.job import run_job
from surepose.stages.retrieval_benchmark import embed_for_benchmark

run_job(snakemake, embed_for_benchmark)
