from mixsite.classify.prototypes import write_demonstration
from mixsite.workflow.job import logged

with logged(snakemake.log[0]):
    write_demonstration(snakemake.output[0])
