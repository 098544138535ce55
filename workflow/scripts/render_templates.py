from surepose.stages.job import run_job
from surepose.stages.templates import render_templates

run_job(snakemake, render_templates)
