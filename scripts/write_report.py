from mixsite.workflow.job import logged
from mixsite.workflow.steps import write_report

with logged(snakemake.log[0]):
    write_report(snakemake.input.studies, snakemake.input.settings, snakemake.output[0])
