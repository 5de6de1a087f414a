"""Relaxes structures with an interatomic potential, and keeps the results."""

from collections.abc import Iterable, Sized
from typing import TYPE_CHECKING

from mixsite.calculators.potential.environment import check_elements, decided, install
from mixsite.calculators.potential.record import Relaxation, relaxation_key
from mixsite.calculators.potential.settings import PotentialSettings
from mixsite.calculators.store import Store
from mixsite.crystal.elements import SYMBOLS
from mixsite.crystal.symmetry import check_cell
from mixsite.errors import MixsiteError
from mixsite.files import PathLike
from mixsite.lattice.structures import as_structures

if TYPE_CHECKING:
    from ase import Atoms

MAX_ATOMS, MAX_ELEMENTS = 2000, 20
FEWEST_PER_CORE = 8
"""Structures. For fewer, another process takes longer to start than it saves."""


def relax(
    structures: "Atoms | Iterable[Atoms]",
    potential: PotentialSettings | str | None = None,
    store: Store | PathLike | None = None,
    probe: bool = False,
    cores: int = 1,
) -> list[Relaxation]:
    """Relax the atoms and the cell of each structure, keeping its symmetry.

    `structures` are ASE or pymatgen structures, or `Configurations`. `potential` is a built-in
    name, an ASE calculator's import path, or settings; by default the best that can be had. Results
    are taken from `store`, and put there as each ends. With `probe`, each result is also shaken and
    relaxed without symmetry, and gives way to what that finds if it is lower.
    Check each result's `problem` before using it.
    """
    given = {"name": potential} if isinstance(potential, str) else potential
    settings = decided(PotentialSettings.of(given))
    if store is not None and not isinstance(store, Store):
        store = Store(store)
    empty = isinstance(structures, Sized) and not len(structures)
    frames = [] if empty else list(as_structures(structures))
    keys = [relaxation_key(atoms, settings, probe) for atoms in frames]
    done = {key: found for key in keys if store and (found := store.finished_relaxation(key))}
    missing = {key: atoms for key, atoms in zip(keys, frames, strict=True) if key not in done}
    if missing:
        check_structures(missing.values(), settings)
        results = _compute(list(missing.values()), settings, store, probe, cores)
        if not done and all(result.energy is None for result in results):
            raise MixsiteError(
                f"No structure was relaxed with {settings.label}: {results[0].problem}. "
                "Check the structures, and that the potential gives their forces and stress."
            )
        for result in results:
            failed = result.energy is None
            done[result.key] = store.put_relaxation(result) if store and failed else result
    return [done[key] for key in keys]


def check_structures(frames: "Iterable[Atoms]", settings: PotentialSettings) -> None:
    """Refuse, before any work, what the potential or the relaxer cannot take."""
    numbers: set[int] = set()
    for atoms in frames:
        elements = set(atoms.numbers)
        numbers |= elements
        name = str(atoms.info.get("id", "A structure"))
        check_cell(atoms.cell.array, name)
        if len(atoms) > MAX_ATOMS or len(elements) > MAX_ELEMENTS:
            raise MixsiteError(
                f"{name} has {len(atoms)} atoms of {len(elements)} elements, and mixsite relaxes "
                f"up to {MAX_ATOMS} atoms of {MAX_ELEMENTS}. Choose a smaller cell."
            )
        if atoms.get_volume() < 2 * len(atoms):
            raise MixsiteError(f"{name} has less than 2 Å³ per atom. Give its lengths in Å.")
    check_elements(settings, {SYMBOLS[number] for number in numbers})


def _compute(
    frames: "list[Atoms]",
    settings: PotentialSettings,
    store: Store | None,
    probe: bool,
    cores: int,
) -> list[Relaxation]:
    from mixsite.calculators.potential.relaxer import relax_in_turn

    processes = min(cores, len(frames) // FEWEST_PER_CORE)
    if processes < 2:
        return relax_in_turn(frames, settings, store, probe)

    from joblib import Parallel, delayed

    install(settings)
    shares = Parallel(processes)(
        delayed(relax_in_turn)(frames[first::processes], settings, store, probe)
        for first in range(processes)
    )
    return [result for share in shares for result in share]
