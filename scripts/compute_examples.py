from mixsite.classify.networks.examples import write_examples
from mixsite.classify.rules.labels import read_compounds
from mixsite.classify.steps import terminal
from mixsite.workflow.job import logged
from mixsite.workflow.recorded import load

with terminal() as progress, logged(snakemake.log[0]):
    collection = load(snakemake.input.state)["path"] or snakemake.input.demonstration
    compounds = read_compounds(snakemake.input.compounds)
    write_examples(collection, compounds, snakemake.output[0], snakemake.threads, progress)
