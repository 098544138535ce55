from snakemake.utils import min_version

min_version("9.25")


include: "workflow/rules/common.smk"
include: "workflow/rules/workarounds.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/objects.smk"
include: "workflow/rules/training.smk"
include: "workflow/rules/crops.smk"
include: "workflow/rules/poses.smk"
include: "workflow/rules/join_views.smk"
include: "workflow/rules/bounds.smk"
include: "workflow/rules/views.smk"
include: "workflow/rules/tables.smk"
include: "workflow/rules/report.smk"
include: "workflow/rules/retrieval_benchmark.smk"


rule all:
    default_target: True
    input:
        rules.record.output,
        rules.templates.output,
        rules.crops.output,
        rules.features.output,
        rules.retrieval.output,
        rules.poses.output,
        rules.bounds.output,
        views_table,
        rules.tables.output,
        rules.report.output,
