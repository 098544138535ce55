from surepose.stages.job import run_job
from surepose.stages.report_plot import plot_bounds

run_job(snakemake, plot_bounds)
