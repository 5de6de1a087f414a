from mixsite.workflow.job import logged
from mixsite.workflow.steps import write_report

with logged(snakemake.log[0]):
    given = snakemake.input
    write_report(given.studies, given.get("diagrams", []), given.settings, snakemake.output[0])
