from mixsite.classify.steps import tabulate
from mixsite.workflow.job import logged
from mixsite.workflow.recorded import load

with logged(snakemake.log[0]):
    demonstration = load(snakemake.input.settings)["demonstration"]
    tabulate(snakemake.input.results, snakemake.output.summary, demonstration)
