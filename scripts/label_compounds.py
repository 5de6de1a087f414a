from mixsite.classify.steps import write_labels
from mixsite.workflow.job import logged
from mixsite.workflow.recorded import load

inputs, output = snakemake.input, snakemake.output
with logged(snakemake.log[0]):
    settings = load(inputs.settings)
    write_labels(
        inputs.sites, inputs.frameworks, settings, output.table, output.listing, output.unreadable
    )
