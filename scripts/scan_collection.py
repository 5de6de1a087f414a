from mixsite.classify.feature_tables import write_frameworks, write_sites
from mixsite.classify.steps import terminal
from mixsite.workflow.job import logged
from mixsite.workflow.recorded import load

write = {"sites": write_sites, "frameworks": write_frameworks}[snakemake.wildcards.table]
with terminal() as progress, logged(snakemake.log[0]):
    collection = load(snakemake.input.state)["path"] or snakemake.input.demonstration
    write(collection, snakemake.output[0], snakemake.threads, progress)
