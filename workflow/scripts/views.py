from surepose.stages.job import run_job
from surepose.stages.views import collect_views

run_job(snakemake, collect_views)
