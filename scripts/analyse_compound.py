from mixsite.workflow.answers import analyse_compound
from mixsite.workflow.job import logged
from mixsite.workflow.learnt import Learnt
from mixsite.workflow.recorded import load

inputs = snakemake.input
with logged(snakemake):
    analyse_compound(Learnt.read(inputs), load(inputs.settings)["lowest"], snakemake.output)
