from mixsite.workflow.job import logged
from mixsite.workflow.steps import take_step

with logged(snakemake.log[0]):
    take_step(snakemake)
