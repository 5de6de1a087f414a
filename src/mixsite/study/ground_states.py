"""A compound's ground states, its convex hull and the ranking of its listed cell."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from mixsite.calculators.espresso.chemistry import bonding
from mixsite.crystal.symmetry import space_group
from mixsite.crystal.writer import format_cif
from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.entries import orderings_to_json
from mixsite.lattice.observations import Observations, Source
from mixsite.lattice.orderings import Orderings
from mixsite.lattice.unfolding import respin
from mixsite.learning.training_data import TrainingData
from mixsite.models.cluster.posterior import Posterior
from mixsite.models.cluster.spins import paramagnet
from mixsite.orderings.canonical import listed_rows
from mixsite.orderings.derivatives import reduced
from mixsite.outputs import Files
from mixsite.report.records import GroundStateNotes, LowestOrderings
from mixsite.study.setup import Setup
from mixsite.thermo.analysis import energy_notes
from mixsite.thermo.ground_states import (
    composition_summary,
    convex_hull,
    formulas,
    ground_states,
    sources,
)
from mixsite.thermo.landscape import ACROSS_CELLS, PRECISION, Landscape
from mixsite.thermo.search import Search

MAX_RANKED = 100_000
"""Rows of ranking.csv; a spreadsheet could not open them all."""
SPECTRUM_BINS = 60


def find_ground_states(setup: Setup, known: TrainingData, posterior: Posterior | None) -> Files:
    """`posterior` is the model of the energy, which an ordered crystal lacks."""
    listed, settings = setup.listed, setup.outline.settings
    trusted: Source = "file" if "file" in known.energies.sources else "DFT"
    landscape = in_cell = listed_landscape(listed, known, posterior)
    searched = "every ordering of the supercell" if listed.complete else ""
    if posterior and has_bulk_lattice(setup, known) and (known.any_cell or not listed.complete):
        mixture = replace(setup.outline.mixture, parent=posterior.parent)
        search = Search(mixture, listed, settings.learning.max_atoms, settings.learning.seed)
        landscape = _searched_landscape(search, in_cell, known, posterior)
        searched = search.describe()
    states = ground_states(landscape, settings.thermo.lowest, trusted)
    compositions = composition_summary(landscape, bool(searched))
    hull, _ = convex_hull(landscape)
    if landscape is not in_cell and len(hull):
        # Of the many compositions that small cells hold, only the stable ones have rivals listed.
        stable = states["composition"].isin(hull.loc[hull["on_hull"], "composition"])
        states = states[stable | (states["rank"] == 1) | states["computed"]].reset_index(drop=True)
    chosen = [landscape.orderings.one(row) for row in states["row"]]
    orderings = Orderings.of(known.parent, chosen)
    cifs = _structures(states, orderings, known)
    for table in (states, hull) if landscape is not in_cell else ():
        if known.parent.has_spins:
            table["row"] = None
            continue
        rows, items = listed_rows(listed, landscape.orderings[table["row"].to_numpy()])
        found = dict(zip(items.tolist(), rows.tolist(), strict=True))
        table["row"] = pd.Series(map(found.get, range(len(table))), dtype=object)
    entries = dict(zip(states["id"], orderings_to_json(orderings), strict=True))
    notes = energy_notes(landscape, "the file" if trusted == "file" else trusted)
    if known.parent.has_spins:
        notes.append(
            "Ground states are those of atoms and collinear spins together. ranking.csv has no "
            "spins: its energies are predicted for the paramagnet."
        )
    answer = GroundStateNotes(
        error=landscape.error,
        source=trusted if landscape.computed.any() else "potential",
        searched=searched,
        potential=known.potential,
        potential_weight=posterior.potential_weight if posterior else None,
        notes=notes,
    )
    return {
        "ground_states.csv": states,
        "thermodynamics/compositions.csv": compositions,
        "thermodynamics/hull.csv": hull,
        LowestOrderings.PATH: LowestOrderings(parent=known.lattice, orderings=entries),
        answer.PATH: answer,
        **cifs,
        **_ranking(listed, in_cell, trusted),
    }


def has_bulk_lattice(setup: Setup, known: TrainingData) -> bool:
    """Not so where a fixed spin pattern needs a larger cell than the crystal's own."""
    return len(known.parent.positions) == len(setup.outline.mixture.parent.positions)


def listed_landscape(
    listed: Configurations, known: TrainingData, posterior: Posterior | None
) -> Landscape:
    """The listed cell's energies, known wherever a known ordering's repeats make one of them.

    Listed configurations have no spins, so where spins were searched they are the paramagnet's.
    """
    if known.parent.has_spins and posterior:
        plain = Orderings.of(known.parent.without_spins, [listed])
        return Landscape.of(plain, paramagnet(posterior), np.empty(0, int), np.empty(0))

    def placed(observations: Observations) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        rows, items = listed_rows(listed, observations.orderings)
        repeats = len(listed.geometry.positions) / len(known.parent.positions)
        repeats /= observations.orderings.sizes[items]
        return rows, observations.values[items] * repeats, observations.errors[items] * repeats

    return _landscape(Orderings.of(known.parent, [listed]), known, posterior, placed, PRECISION)


def _searched_landscape(
    search: Search, in_cell: Landscape, known: TrainingData, posterior: Posterior
) -> Landscape:
    """Orderings of any cell. Known ones keep their cell and id; others take their smallest."""
    own = replace(known.energies.orderings, parent=posterior.parent)
    lowest = [in_cell.ranked(rows, 10) for rows in in_cell.compositions.members]
    listed = Orderings.of(posterior.parent, [search.listed[np.concatenate(lowest)]])
    found = search.orderings(posterior.hamiltonian(), reduced(respin(listed, posterior.parent)))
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
    X: Orderings,
    known: TrainingData,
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


def _structures(states: pd.DataFrame, orderings: Orderings, known: TrainingData) -> Files:
    """Each one's CIF, as relaxed as it is known. Adds the columns that go with that geometry."""
    files: Files = {}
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
        path = f"ground_states/{state.cif}"
        files[path] = format_cif(*layout, state.id, extra)
        moments = atoms.get_initial_magnetic_moments()
        if np.abs(moments).max() > 0.1:
            text = format_cif(*layout, state.id, extra, moments=moments)
            files[path.removesuffix(".cif") + ".mcif"] = text
    return files


def _ranking(listed: Configurations, landscape: Landscape, trusted: str) -> Files:
    groups = landscape.compositions.groups
    gaps = landscape.levels - landscape.levels[landscape.lowest][groups]
    above = 1000 * gaps.clip(0) / landscape.atoms
    kept = np.argsort(above, kind="stable")[:MAX_RANKED]
    kept = kept[np.argsort(groups[kept], kind="stable")]
    ranking = {
        "composition": formulas(landscape)[groups[kept]],
        "rank": pd.Series(kept).groupby(groups[kept]).cumcount().to_numpy() + 1,
        "id": listed[kept].ids,
        "multiplicity": listed.multiplicities[kept],
        "energy": landscape.energies[kept],
        "energy_std": landscape.std[kept],
        "above_lowest": above[kept],
        "computed": landscape.computed[kept],
        "source": sources(landscape, kept, trusted),
    }
    edges = np.histogram_bin_edges(above, min(SPECTRUM_BINS, len(above)), (0, above.max() or 1))
    spectrum = {
        "from": edges[:-1],
        "to": edges[1:],
        "computed": np.histogram(above[landscape.computed], edges)[0],
        "predicted": np.histogram(above[~landscape.computed], edges)[0],
    }
    return {
        "ranking.csv": pd.DataFrame(ranking),
        "thermodynamics/spectrum.csv": pd.DataFrame(spectrum),
    }
