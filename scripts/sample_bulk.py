from pathlib import Path

from mixsite.thermo.settings import ThermoSettings
from mixsite.workflow.job import logged
from mixsite.workflow.learnt import Learnt
from mixsite.workflow.recorded import load
from mixsite.workflow.thermal import write_averages

inputs, folder = snakemake.input, Path(snakemake.output.notes).parent
with logged(snakemake):
    settings = ThermoSettings(**load(inputs.settings))
    write_averages(Learnt.read(inputs), settings, folder, snakemake.threads)
