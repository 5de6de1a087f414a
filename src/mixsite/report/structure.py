"""A picture of the ground state, in which the mixed sites stand out."""

from itertools import combinations, product

import numpy as np
import pandas as pd
from ase import Atoms
from matplotlib.axes import Axes
from matplotlib.patches import Circle

from mixsite.crystal.distances import nearest
from mixsite.crystal.symmetry import find_symmetry
from mixsite.errors import MixsiteError
from mixsite.lattice.geometry import Geometry
from mixsite.lattice.states import VACANCY, species_name
from mixsite.report.plotting import COLOURS, Drawn, panels
from mixsite.report.records import LowestOrderings
from mixsite.report.results import Results, typeset_group

MIXED_RADIUS, FIXED_RADIUS = 0.62, 0.28
"""Å."""
TURN, TILT = np.radians([20, 14])
MOST_ATOMS = 250
"""Of a conventional cell that is drawn in place of the given one."""
LEAST_MOMENT = 0.3
"""In Bohr magnetons; smaller ones are induced by the neighbours."""


def ground_state(results: Results) -> Drawn:
    lowest = results.states.iloc[0]
    entry = results.record(LowestOrderings).orderings[lowest["id"]]
    geometry, states = results.parent.supercell(entry["matrix"]), np.array(entry["states"], "u1")
    numbers, positions = geometry.atoms(states[geometry.mixed])
    atoms = Atoms(numbers, scaled_positions=positions, cell=geometry.cell, pbc=True)
    atoms = results.data.structures.get(lowest["id"], atoms)
    cell, sites = _conventional(*_sites(geometry, states, atoms))
    figure, (axes,) = panels(1, size=(5, 4))
    _draw(axes, cell, sites)
    axes.set_title(f"{lowest['composition']}, {typeset_group(lowest['space_group'])}")
    return figure, sites


def _sites(geometry: Geometry, states: np.ndarray, atoms: Atoms) -> tuple[np.ndarray, pd.DataFrame]:
    """The atoms, and the vacant sites too if the atoms are in the ordering's own cell."""
    positions = atoms.get_scaled_positions()
    numbers, moments = atoms.numbers, atoms.get_initial_magnetic_moments()
    spins = np.sign(moments) * (np.abs(moments) > LEAST_MOMENT)
    elements, contents = geometry.contents
    varied = [state for site in geometry.mixed for state in geometry.allowed[site]]
    mixed = np.isin(numbers, np.asarray(elements)[contents[varied].any(axis=0)])
    sites = pd.DataFrame(positions, columns=["x", "y", "z"]).assign(
        species=[species_name(number) for number in numbers],
        mixed=mixed | (spins != 0) | (not varied),
        spin=spins.astype(int),
    )
    if (states == VACANCY).any() and len(atoms) and not geometry.molecules:
        shifts = nearest(geometry.cell, geometry.positions[states != VACANCY], positions)[1]
        vacant = geometry.positions[states == VACANCY]
        # The empty half of a split site is no hole.
        room = np.linalg.norm(nearest(geometry.cell, positions, vacant)[1], axis=1)
        if np.linalg.norm(shifts, axis=1).max() < 1 and (room > 1.2).any():
            holes = pd.DataFrame(vacant[room > 1.2], columns=["x", "y", "z"])
            sites = pd.concat([sites, holes.assign(species="vacancy", mixed=True, spin=0)])
    return atoms.cell.array, sites.reset_index(drop=True)


def _conventional(cell: np.ndarray, sites: pd.DataFrame) -> tuple[np.ndarray, pd.DataFrame]:
    kinds = sites.groupby(["species", "spin"]).ngroup().to_numpy()
    try:
        found = find_symmetry(cell, sites[["x", "y", "z"]], kinds, 0.01)
    except MixsiteError:
        return cell, sites
    if len(found.std_types) > MOST_ATOMS:
        return cell, sites
    standard = sites.iloc[np.unique(kinds, return_index=True)[1][found.std_types]].reset_index(
        drop=True
    )
    standard[["x", "y", "z"]] = found.std_positions
    return found.std_lattice, standard


def _draw(axes: Axes, cell: np.ndarray, sites: pd.DataFrame) -> None:
    view = cell @ _view(cell)
    corners = np.array(list(product((0, 1), repeat=3)))
    for one, other in combinations(corners, 2):
        if np.abs(one - other).sum() == 1:
            edge = (np.array([one, other]) @ view)[:, :2].T
            axes.plot(*edge, "-", color="0.65", lw=0.8, zorder=0)
    kinds = sites.sort_values(["mixed", "species"], ascending=[False, True])
    kinds = kinds.drop_duplicates("species")
    colours = {name: COLOURS[index % 8] for index, name in enumerate(kinds["species"])}
    colours["vacancy"] = "white"
    # Sites on a face of the cell are drawn on the opposite face too.
    positions = (sites[["x", "y", "z"]].to_numpy() + 1e-3) % 1 - 1e-3
    images = [
        (site, (position + corner) @ view)
        for site, position in zip(sites.itertuples(), positions, strict=True)
        for corner in corners
        if (position + corner < 1 + 1e-3).all()
    ]
    for site, (x, y, _) in sorted(images, key=lambda image: image[1][2]):
        radius = MIXED_RADIUS if site.mixed else FIXED_RADIUS
        axes.add_patch(Circle((x, y), radius, fc=colours[site.species], ec="0.2", lw=0.6))
        if site.spin:
            arrow = {"width": 0.08, "head_width": 0.35, "length_includes_head": True}
            axes.arrow(x, y - 0.9 * site.spin, 0, 2.0 * site.spin, fc="k", lw=0, **arrow)
    for kind in kinds.itertuples():
        style = {"mfc": colours[kind.species], "mec": "0.2", "ms": 11 if kind.mixed else 6}
        axes.plot([], [], "o", label=kind.species, **style)  # type: ignore[arg-type]
    axes.set_aspect("equal")
    axes.autoscale_view()
    axes.set_axis_off()
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), fontsize="medium")


def _view(cell: np.ndarray) -> np.ndarray:
    """Cartesian to screen axes: the longest lattice vector across, the shortest into the page."""
    frame, _ = np.linalg.qr(cell[np.argsort(-np.linalg.norm(cell, axis=1), kind="stable")].T)
    frame[:, 2] = np.cross(frame[:, 0], frame[:, 1])
    cos, sin = np.cos([TURN, TILT]), np.sin([TURN, TILT])
    turn = np.array([[cos[0], 0, sin[0]], [0, 1, 0], [-sin[0], 0, cos[0]]])
    tilt = np.array([[1, 0, 0], [0, cos[1], sin[1]], [0, -sin[1], cos[1]]])
    return frame @ turn @ tilt
