from surepose.stages.job import run_job
from surepose.stages.join_views import join_views

run_job(snakemake, join_views)
