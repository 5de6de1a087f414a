"""The steps from a crystal to its results. Each gives files, and reads those of earlier steps.

A `Study` takes them in turn, in memory. The workflow takes each in a job of its own, so every step
imports only what it needs.
"""

from dataclasses import dataclass
from functools import cached_property, partial

from mixsite.outputs import Files
from mixsite.report.results import Results
from mixsite.study import listing
from mixsite.study.outline import Outline
from mixsite.study.plan import RoundPlan
from mixsite.study.rounds import Planned, plan_round
from mixsite.study.setup import Setup

CONFIGURATIONS = "configurations.parquet"


@dataclass(frozen=True, eq=False)
class Steps:
    outline: Outline
    results: Results

    @cached_property
    def setup(self) -> Setup:
        from mixsite.orderings.storage import read_configurations
        from mixsite.sampling.lowest_ewald import enumerate_configurations

        if folder := self.results.folder:
            return Setup(self.outline, read_configurations(folder / CONFIGURATIONS))
        return Setup(self.outline, enumerate_configurations(self.outline.space))

    def list_orderings(self) -> Files:
        from mixsite.sampling.lowest_ewald import write_configurations

        files: Files = {CONFIGURATIONS: partial(write_configurations, self.setup.listed)}
        return files | listing.describe_cell(self.outline, len(self.setup.listed))

    def name_structure_type(self) -> Files:
        return listing.name_structure_type(self.outline)

    def plan_round(self, number: int, previous: RoundPlan | None) -> Planned:
        return plan_round(self.setup, number, previous)

    def collect_energies(self, last: RoundPlan) -> Files:
        from mixsite.study.energies import collect_energies

        return collect_energies(self.setup, last)

    def import_energies(self) -> Files:
        from mixsite.study.energies import import_energies

        return import_energies(self.setup)

    def fit_expansions(self) -> Files:
        from mixsite.study.expansions import fit_expansions

        return fit_expansions(self.results.data, self.outline.settings.models.cluster)

    def find_ground_states(self) -> Files:
        from mixsite.study.ground_states import find_ground_states

        energy = self.results.expansions().get("energy")
        return find_ground_states(self.setup, self.results.data, energy)

    def plan_relaxation(self) -> Planned:
        from mixsite.study.final_relaxation import plan_relaxation

        return plan_relaxation(self.setup, self.results)

    def rank_relaxed(self, plan: RoundPlan) -> Files:
        from mixsite.study.final_relaxation import rank_relaxed

        return rank_relaxed(self.setup, self.results, plan)

    def sample_bulk(self, cores: int) -> Files:
        from mixsite.study.averages import thermal_averages

        return thermal_averages(self.setup, self.results, cores)

    def fit_bowing(self) -> Files:
        from mixsite.thermo.properties import bowing

        averages = self.results.table("thermodynamics/properties")
        x = self.results.table("thermodynamics/phase_diagram")[["x_from", "x_to"]].to_numpy(float)
        ends = (x.min(), x.max()) if len(x) else (averages["x"].min(), averages["x"].max())
        return {"thermodynamics/bowing.csv": bowing(averages, ends)}

    def plan_metal(self) -> Planned:
        from mixsite.study.metal import metal_request

        return Planned(RoundPlan(size=1), runs=[metal_request(self.setup)])

    def derive_voltage(self) -> Files:
        from mixsite.study.gas import gas_equilibrium
        from mixsite.study.metal import metal_energy
        from mixsite.study.voltage import voltage

        files = voltage(self.results, self.outline.metal, metal_energy(self.setup))
        return files | gas_equilibrium(self.setup, self.results)

    def compute_diffraction(self) -> Files:
        from mixsite.study.diffraction import diffraction

        return diffraction(self.outline.crystal, self.results)

    def compute_descriptor(self, name: str) -> Files:
        from mixsite.study.comparison import descriptor_file

        return descriptor_file(self.setup, name)

    def fit_model(self, name: str) -> Files:
        from mixsite.study.comparison import fit_model

        return fit_model(self.setup, self.results, name)

    def compare_models(self) -> Files:
        from mixsite.study.comparison import compare_models

        return compare_models(self.setup, self.results)

    def draw_figures(self) -> Files:
        from mixsite.report.figures import figure_files

        return figure_files(self.results, compared=bool(self.outline.models))
