from mixsite.workflow.job import logged
from mixsite.workflow.steps import write_diagram

with logged(snakemake.log[0]):
    write_diagram(snakemake.input.studies, snakemake.output[0], snakemake.threads)
