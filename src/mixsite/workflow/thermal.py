"""Write a compound's thermal averages: of the bulk crystal, or of its listed cell."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from mixsite.files import write_json
from mixsite.lattice.orderings import Orderings
from mixsite.tables import write_csv
from mixsite.thermo.analysis import exact_averages
from mixsite.thermo.bulk.results import COLUMNS
from mixsite.thermo.properties import cell_averages, with_units
from mixsite.thermo.settings import ThermoSettings
from mixsite.workflow.answers import listed_landscape
from mixsite.workflow.known import orderings_to_json
from mixsite.workflow.learnt import Learnt

SNAPSHOTS = ("snapshots", 1)


def write_averages(learnt: Learnt, settings: ThermoSettings, folder: Path, cores: int) -> None:
    listed, others = learnt.listed, dict(learnt.expansions)
    energy = others.pop("energy", None)
    if settings.ensemble == "bulk" and energy and learnt.has_bulk_lattice:
        from mixsite.thermo.bulk.study import sample

        mixture = replace(learnt.mixture, parent=energy.parent)
        bulk = sample(energy, mixture, settings, others, cores)
        replace(bulk, properties=with_units(bulk.properties)).write(folder)
        snapshots = [
            {"composition": name, "temperature": temperature}
            | orderings_to_json(Orderings.of(energy.parent, [configuration]))[0]
            for name, temperature, configuration in bulk.snapshots
        ]
        write_json(folder / "snapshots.json", *SNAPSHOTS, {"snapshots": snapshots})
        return
    landscape = listed_landscape(listed, learnt.known, energy)
    tables, notes = exact_averages(landscape, settings)
    if listed.complete:
        averages = cell_averages(landscape, others, np.unique(settings.temperatures))
        tables["properties"] = with_units(averages)
    if settings.ensemble == "bulk" and energy:
        notes.append(
            "The averages are sums over the supercell, not of the bulk crystal, since "
            "dft.spin_down gives a pattern by its positions in that cell."
        )
    for name, columns in COLUMNS.items():
        write_csv(tables.get(name, dict.fromkeys(columns, ())), folder / f"{name}.csv")
    (folder / "snapshots.extxyz").unlink(missing_ok=True)
    write_json(folder / "snapshots.json", *SNAPSHOTS, {"snapshots": []})
    write_json(folder / "sampling.json", "sampling", 1, {"ensemble": "supercell", "notes": notes})
