from surepose.stages.aggregator import embed_training_pictures
from surepose.stages.job import run_job

run_job(snakemake, embed_training_pictures)
