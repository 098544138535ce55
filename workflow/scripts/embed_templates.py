from surepose.stages.features import embed_templates
from surepose.stages.job import run_job

run_job(snakemake, embed_templates)
