from mixsite.classify.steps import train
from mixsite.workflow.job import check_gpu, logged
from mixsite.workflow.recorded import load

inputs, output = snakemake.input, snakemake.output
with logged(snakemake.log[0]):
    check_gpu(snakemake)
    name = snakemake.wildcards.network
    train(name, str(inputs.features), load(inputs.settings), output.folder, output.result)
