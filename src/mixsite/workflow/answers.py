"""Write a compound's ground states, its convex hull and the ranking of its listed cell."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from mixsite.calculators.espresso.chemistry import bonding
from mixsite.crystal.symmetry import space_group
from mixsite.crystal.writer import format_cif
from mixsite.errors import MixsiteError
from mixsite.files import atomic_path, write_json
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.observations import Observations
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.unfolding import respin
from mixsite.learning.landscape import PRECISION, Landscape
from mixsite.models.cluster.posterior import Posterior, as_orderings
from mixsite.models.cluster.spins import without_spins
from mixsite.orderings.derivatives import reduced
from mixsite.tables import write_csv
from mixsite.thermo.analysis import energy_notes
from mixsite.thermo.ground_states import (
    composition_summary,
    convex_hull,
    formulas,
    ground_states,
    one,
    sources,
)
from mixsite.thermo.search import Search
from mixsite.workflow.job import RuleFiles
from mixsite.workflow.known import Known, listed_rows, orderings_to_json
from mixsite.workflow.learnt import Learnt

ANSWER = ("answer", 2)
LOWEST = ("ground-states", 1)
MAX_RANKED = 100_000
"""Rows of ranking.csv; a spreadsheet could not open them all."""
SPECTRUM_BINS = 60
ACROSS_CELLS = {"ionic": 2e-4, "covalent": 5e-4, "metallic": 1e-3}
"""eV per atom to which the default k-point meshes make DFT energies of unlike cells comparable."""


def analyse_compound(learnt: Learnt, lowest: int, output: RuleFiles) -> None:
    listed, known, posterior = learnt.listed, learnt.known, learnt.expansions.get("energy")
    trusted = "file" if "file" in known.energies.sources else "DFT"
    landscape = in_cell = listed_landscape(listed, known, posterior)
    searched = "every ordering of the supercell" if listed.complete else ""
    if posterior and learnt.has_bulk_lattice and (known.any_cell or not listed.complete):
        search = Search(
            replace(learnt.mixture, parent=posterior.parent), listed, known.max_atoms, known.seed
        )
        landscape, searched = (
            _searched_landscape(search, in_cell, known, posterior),
            search.describe(),
        )
    states = ground_states(landscape, lowest, trusted)
    compositions = composition_summary(landscape, bool(searched))
    hull, _ = convex_hull(landscape)
    if landscape is not in_cell and len(hull):
        # Of the many compositions that small cells hold, only the stable ones have rivals listed.
        stable = states["composition"].isin(hull.loc[hull["on_hull"], "composition"])
        states = states[stable | (states["rank"] == 1) | states["computed"]].reset_index(drop=True)
    chosen = [one(landscape.configurations, row) for row in states["row"]]
    orderings = Orderings.of(known.parent, chosen)
    _write_structures(states, orderings, known, Path(output.cifs))
    for table in (states, hull) if landscape is not in_cell else ():
        if known.has_spins:
            table["row"] = None
            continue
        rows, items = listed_rows(
            listed, as_orderings(landscape.configurations)[table["row"].to_numpy()]
        )
        found = dict(zip(items.tolist(), rows.tolist(), strict=True))
        table["row"] = pd.Series(map(found.get, range(len(table))), dtype=object)
    write_csv(states, output.ground_states)
    write_csv(compositions, output.compositions)
    write_csv(hull, output.hull)
    entries = dict(zip(states["id"], orderings_to_json(orderings), strict=True))
    write_json(output.lowest, *LOWEST, {"parent": known.parent.to_json(), "orderings": entries})
    _write_ranking(in_cell, trusted, output)
    notes = energy_notes(landscape, "the file" if trusted == "file" else trusted)
    if known.has_spins:
        notes.append(
            "Ground states are those of atoms and collinear spins together. ranking.csv has no "
            "spins: its energies are predicted for the paramagnet."
        )
    answer = {
        "error": landscape.error,
        "source": trusted if landscape.computed.any() else "potential",
        "searched": searched,
        "potential": known.potential,
        "potential_weight": posterior and posterior.potential_weight,
        "notes": notes,
    }
    write_json(output.answer, *ANSWER, answer)


def listed_landscape(
    listed: Configurations, known: Known, posterior: Posterior | None
) -> Landscape:
    """The listed cell's energies, known wherever a known ordering's repeats make one of them.

    Listed configurations have no spins, so where spins were searched they are the paramagnet's.
    """
    if known.has_spins and posterior:
        return Landscape.of(listed, without_spins(posterior), np.empty(0, int), np.empty(0))

    def placed(observations: Observations) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows, items = listed_rows(listed, observations.orderings)
        repeats = len(listed.geometry.positions) / len(known.parent.positions)
        repeats /= observations.orderings.sizes[items]
        return rows, observations.values[items] * repeats, observations.errors[items] * repeats

    return _landscape(listed, known, posterior, placed, PRECISION)


def _searched_landscape(
    search: Search, in_cell: Landscape, known: Known, posterior: Posterior
) -> Landscape:
    """Orderings of any cell. Known ones keep their cell and id; others take their smallest."""
    own = replace(known.energies.orderings, parent=posterior.parent)
    lowest = [in_cell.ranked(rows, 10) for rows in in_cell.compositions.members]
    listed = Orderings.of(posterior.parent, [search.listed[np.concatenate(lowest)]])
    found = search.pool(posterior.hamiltonian(), reduced(respin(listed, posterior.parent)))
    # Trusted energies first, so that theirs is the form in which a crystal is kept.
    own = own[np.argsort(known.energies.sources == "potential", kind="stable")]
    names = np.r_[reduced(own).ids, found.ids]
    first = np.sort(np.unique(names, return_index=True)[1])
    pool = (own + found)[first]
    wanted = search.wanted(pool)
    pool, rows = pool[wanted], {name: row for row, name in enumerate(names[first][wanted])}

    def placed(observations: Observations) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        places = np.array([rows.get(name, -1) for name in reduced(observations.orderings).ids], int)
        places, items = np.unique(places, return_index=True)
        places, items = places[places >= 0], items[places >= 0]
        repeats = pool.sizes[places] / observations.orderings.sizes[items]
        return places, observations.values[items] * repeats, observations.errors[items] * repeats

    by_dft = known.any_cell and "DFT" in known.energies.sources
    precision = ACROSS_CELLS[bonding(posterior.parent)] if by_dft else PRECISION
    return _landscape(pool, known, posterior, placed, precision)


def _landscape(
    X: Configurations | Orderings,
    known: Known,
    posterior: Posterior | None,
    placed: Callable[[Observations], tuple[np.ndarray, np.ndarray, np.ndarray]],
    precision: float,
) -> Landscape:
    """`placed` gives the rows of X that some observations are, with their values and errors."""
    cheap, potential = known.energies.sources == "potential", None
    if cheap.any():
        rows, values, _ = placed(known.energies[cheap])
        potential = np.full(len(X), np.nan)
        potential[rows] = values
    rows, values, errors = placed(known.energies[~cheap])
    if posterior is None and len(X) > 1:
        raise MixsiteError(
            f"One energy cannot predict the other {len(X) - 1} orderings. Give at least two."
        )
    if len(rows) == len(X):
        posterior = None
    return Landscape.of(
        X, posterior, rows, values, errors=errors, potential=potential, precision=precision
    )


def _write_structures(
    states: pd.DataFrame, orderings: Orderings, known: Known, folder: Path
) -> None:
    """Write each as relaxed as it is known, and add the columns that go with that geometry."""
    structures = [
        known.structures.get(name) or orderings.atoms(item)
        for item, name in enumerate(states["id"])
    ]
    states["geometry"] = [atoms.info.get("geometry", "ideal") for atoms in structures]
    states["potential"] = known.potential
    if any("total_moment" in atoms.info for atoms in structures):
        for name in ("total_moment", "absolute_moment"):
            states[name] = [atoms.info.get(name, np.nan) for atoms in structures]
    states["cif"] = [f"{s.composition}_{s.rank:02d}_{s.id}.cif" for s in states.itertuples()]
    for state, atoms in zip(states.itertuples(), structures, strict=True):
        layout = atoms.cell.array, atoms.get_scaled_positions(), atoms.numbers
        if state.geometry != "ideal":
            states.loc[state.Index, ["space_group", "space_group_number"]] = space_group(*layout)
        extra = {
            "multiplicity": state.multiplicity,
            "energy_ev": f"{state.energy:.6f}",
            "energy_source": state.source,
            "geometry": state.geometry,
        } | ({"potential": known.potential} if known.potential else {})
        write_text(folder / state.cif, format_cif(*layout, state.id, extra))
        moments = atoms.get_initial_magnetic_moments()
        if np.abs(moments).max() > 0.1:
            text = format_cif(*layout, state.id, extra, moments=moments)
            write_text((folder / state.cif).with_suffix(".mcif"), text)


def _write_ranking(landscape: Landscape, trusted: str, output: RuleFiles) -> None:
    listed, groups = landscape.configurations, landscape.compositions.groups
    assert isinstance(listed, Configurations)
    gaps = landscape.energies - landscape.energies[landscape.lowest][groups]
    above = 1000 * gaps.clip(0) / landscape.atoms
    kept = np.argsort(above, kind="stable")[:MAX_RANKED]
    kept = kept[np.argsort(groups[kept], kind="stable")]
    ranking = {
        "composition": formulas(landscape)[groups[kept]],
        "rank": pd.Series(kept).groupby(groups[kept]).cumcount() + 1,
        "id": listed[kept].ids,
        "multiplicity": listed.multiplicities[kept],
        "energy": landscape.energies[kept],
        "energy_std": landscape.std[kept],
        "above_lowest": above[kept],
        "computed": landscape.computed[kept],
        "source": sources(landscape, kept, trusted),
    }
    write_csv(ranking, output.ranking)
    edges = np.histogram_bin_edges(above, min(SPECTRUM_BINS, len(above)), (0, above.max() or 1))
    spectrum = {
        "from": edges[:-1],
        "to": edges[1:],
        "computed": np.histogram(above[landscape.computed], edges)[0],
        "predicted": np.histogram(above[~landscape.computed], edges)[0],
    }
    write_csv(spectrum, output.spectrum)


def write_text(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
