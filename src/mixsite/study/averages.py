"""A compound's thermal averages: of the bulk crystal, or of its listed cell."""

from dataclasses import replace

import numpy as np
import pandas as pd

from mixsite.lattice.configurations import Configurations
from mixsite.lattice.entries import orderings_to_json
from mixsite.lattice.orderings import Orderings
from mixsite.outputs import Files
from mixsite.report.records import LowestOrderings, Snapshot, Snapshots
from mixsite.report.results import Results
from mixsite.study.ground_states import has_bulk_lattice, listed_landscape
from mixsite.study.setup import Setup
from mixsite.thermo.analysis import exact_averages
from mixsite.thermo.bulk.results import COLUMNS, SamplingNotes
from mixsite.thermo.properties import cell_averages, with_units


def known_compounds(results: Results) -> list[Configurations]:
    """The orderings on the hull at 0 K."""
    hull = results.table("thermodynamics/hull")
    found = results.record(LowestOrderings).named(
        hull.loc[hull["on_hull"].astype(bool), "id"].tolist()
    )
    return [found.one(item) for item in range(len(found))]


def thermal_averages(setup: Setup, results: Results, cores: int) -> Files:
    settings, others = setup.outline.settings.thermo, results.expansions()
    energy = others.pop("energy", None)
    if settings.ensemble == "bulk" and energy and has_bulk_lattice(setup, results.data):
        from mixsite.thermo.bulk.study import sample

        mixture = replace(setup.outline.mixture, parent=energy.parent)
        bulk = sample(energy, mixture, settings, others, cores, known_compounds(results))
        cells = Orderings.of(energy.parent, [one.configuration for one in bulk.snapshots])
        snapshots = [
            Snapshot(composition=one.composition, temperature=one.temperature, **entry)
            for one, entry in zip(bulk.snapshots, orderings_to_json(cells), strict=True)
        ]
        own = replace(bulk, properties=with_units(bulk.properties)).files()
        files: Files = {f"thermodynamics/{name}": content for name, content in own.items()}
        return files | {Snapshots.PATH: Snapshots(snapshots=snapshots)}
    landscape = listed_landscape(setup.listed, results.data, energy)
    tables, notes = exact_averages(setup.listed, landscape, settings)
    if setup.listed.complete:
        averages = cell_averages(landscape, others, np.unique(settings.temperatures))
        tables["properties"] = with_units(averages)
    if settings.ensemble == "bulk" and energy:
        notes.append(
            "The averages are sums over the supercell, not of the bulk crystal, since "
            "dft.spin_down gives a pattern by its positions in that cell."
        )
    files = {
        f"thermodynamics/{name}.csv": tables.get(name, pd.DataFrame(columns=columns))
        for name, columns in COLUMNS.items()
    }
    sampling = SamplingNotes(ensemble="supercell", notes=notes)
    return files | {sampling.PATH: sampling, Snapshots.PATH: Snapshots()}
