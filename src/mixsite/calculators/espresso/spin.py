"""Starting moments, the symmetry that they leave, and runs that ended in another state."""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from mixsite.calculators.espresso import chemistry
from mixsite.calculators.espresso.settings import DftSettings
from mixsite.calculators.store import Result
from mixsite.crystal.elements import NUMBERS, SYMBOLS
from mixsite.errors import MixsiteError
from mixsite.lattice.geometry import Geometry
from mixsite.lattice.parent import ParentLattice, Supercell
from mixsite.lattice.states import REVERSED

# In μB, the spin of the usual high-spin ion: an SCF lowers a moment more readily than raising it.
HIGH_SPIN = {
    **{"V": 2, "Cr": 3, "Mn": 5, "Fe": 4, "Co": 3, "Ni": 2},
    **{"Ce": 1, "Pr": 2, "Nd": 3, "Pm": 4, "Sm": 5, "Eu": 7, "Gd": 7},
    **{"Tb": 6, "Dy": 5, "Ho": 4, "Er": 3, "Tm": 2, "Yb": 1},
    **{"U": 2, "Np": 3, "Pu": 5, "Am": 7, "Cm": 7},
}
SOMETIMES_MAGNETIC = dict.fromkeys(
    ("Ti", "Cu", "Nb", "Mo", "Tc", "Ru", "Rh", "W", "Re", "Os", "Ir"), 1
)
MAX_SPECIES = 10
"""pw.x's ntypx."""
NO_MOMENT = 0.2
"""μB in an atom's sphere, below which it has no direction of its own."""
POSITION_TOLERANCE = 0.2
"""How far, in Å, a position in `spin_down` may be from the site it means."""


def starting_moments(geometry: Geometry, settings: DftSettings) -> np.ndarray:
    """(sites, atomic numbers): the moment in μB that each element would start with on each site.

    A reversed state starts with the opposite.
    """
    moments = np.zeros((len(geometry.positions), len(SYMBOLS)))
    if settings.spin == "none":
        return moments
    labels = np.array(geometry.labels)
    down = _reversed_sites(geometry, settings)
    for name in settings.moments:
        if name not in NUMBERS:
            _sites_named(name, geometry, "moments")
    # A uniform guess on a bystander, like Ti in FeTiO3, would break an antiferromagnet's symmetry.
    split = set(labels[down]) & set(labels[~down])
    closed = _closed_shells(geometry) if _is_automatic(settings) else {}
    for site, (label, allowed) in enumerate(zip(geometry.labels, geometry.allowed, strict=True)):
        elements = chemistry.site_elements(geometry, allowed)
        guesses = HIGH_SPIN if split and label not in split else HIGH_SPIN | SOMETIMES_MAGNETIC
        chosen = {e: (closed | settings.moments).get(e, guesses.get(e, 0)) for e in elements}
        for name, moment in settings.moments.items():
            if name not in NUMBERS and name in (label, *label.split("/")):
                chosen |= dict.fromkeys(_elements_named(name, elements), moment)
        for element, moment in chosen.items():
            moments[site, NUMBERS[element]] = -moment if down[site] else moment
    if (idle := down & ~moments.any(axis=1)).any():
        raise MixsiteError(
            f"dft.spin_down reverses site {labels[idle][0]}, which has no moment. "
            "Give its elements one in dft.moments."
        )
    return moments + 0.0  # no negative zeros


def count_species(
    geometry: Geometry, settings: DftSettings, reversing: Collection[int] = ()
) -> int:
    """The most species that pw.x may be given, if these atomic numbers point either way too."""
    moments = starting_moments(geometry, settings)
    species = set()
    for site, states in enumerate(geometry.allowed):
        for number in (NUMBERS[element] for element in chemistry.site_elements(geometry, states)):
            signs = (1, -1) if number in reversing or REVERSED[number] in states else (1,)
            species |= {(number, sign * moments[site, number]) for sign in signs}
    return len(species)


def magnetic_elements(geometry: Geometry, settings: DftSettings) -> list[int]:
    """The atomic numbers whose magnetic order should be searched, for `ParentLattice.with_spins`.

    There are none where the settings fix a pattern. Ti, Cu and the 4d and 5d metals count only
    beside O, F or Cl, and no element counts whose shell charge balance leaves empty or full. Where
    pw.x has too few species for all, the largest moments go first and the rest stay parallel.
    """
    if not _is_automatic(settings):
        return []
    elements = chemistry.elements_of(geometry) - _closed_shells(geometry).keys()
    has_anions = not chemistry.HARD_ANIONS.isdisjoint(elements)
    guesses = HIGH_SPIN | SOMETIMES_MAGNETIC if has_anions else HIGH_SPIN
    chosen: list[int] = []
    for element in sorted(guesses.keys() & elements, key=lambda e: (-guesses[e], e)):
        more = [*chosen, NUMBERS[element]]
        if count_species(geometry, settings, more) <= MAX_SPECIES:
            chosen = more
    return sorted(chosen)


def apply_pattern(geometry: Geometry, settings: DftSettings) -> Geometry:
    """Keep the operations that preserve the starting moments, or reverse them all."""
    moments = starting_moments(geometry, settings)
    if not moments.any():
        return geometry
    numbers = np.flatnonzero(moments.any(axis=0))
    sites = np.flatnonzero([not set(numbers).isdisjoint(held) for held in geometry.allowed])
    pattern = moments[np.ix_(sites, numbers)]
    spins = np.where(moments.sum(axis=1) < 0, -1, 1).astype(np.int8)
    kinds = {(geometry.allowed[site], *row) for site, row in zip(sites, pattern, strict=True)}
    if len(kinds) == len({kind[0] for kind in kinds}):  # like sites have like moments
        return dataclasses.replace(geometry, spins=spins) if (spins < 0).any() else geometry
    moved = pattern[geometry.images(sites)]
    kept = (moved == pattern).all(axis=(1, 2)) | (moved == -pattern).all(axis=(1, 2))
    return dataclasses.replace(
        geometry,
        rotations=geometry.rotations[kept],
        translations=geometry.translations[kept],
        spins=spins,
    )


def other_states(results: Sequence[Result], settings: DftSettings) -> list[str | None]:
    """For each run of one compound, how its magnetic state is another, or None.

    A run is in another state if a moment that the settings ask for has vanished or turned, or if
    an atom's moment is far from what atoms that started alike have in all the runs.
    """
    finals = []
    alike = defaultdict(list)
    for result in results:
        # Reversing every spin changes nothing.
        overlap = np.dot(result.starting_moments, result.moments) if result.moments else 0
        finals.append(np.array(result.moments or []) * (-1 if overlap < 0 else 1))
        for element, start, final in zip(
            result.symbols, result.starting_moments, finals[-1], strict=False
        ):
            alike[element, start].append(final)
    usual = {kind: float(np.median(values)) for kind, values in alike.items()}

    def asked_for(element: str, start: float) -> bool:
        return abs(start) >= 1 and any(
            abs(moment) == abs(start) and (name == element or name not in NUMBERS)
            for name, moment in settings.moments.items()
        )

    def difference(result: Result, final: np.ndarray) -> str | None:
        atoms = zip(result.symbols, result.starting_moments, final, strict=False)
        for atom, (element, start, moment) in enumerate(atoms, 1):
            ending = f"atom {atom} ({element}) ended with {moment:+.2f} μB"
            typical = usual[element, start]
            turned = bool(settings.spin_down) and abs(start) >= 1 and moment * np.sign(start) < -0.5
            if turned or (asked_for(element, start) and moment / start < 0.1):
                return f"{ending} after starting with {start:+g}"
            if _differs(moment, typical):
                return f"{ending} where {typical:+.2f} is usual"
        return None

    return [difference(result, final) for result, final in zip(results, finals, strict=True)]


@dataclasses.dataclass(frozen=True)
class FinalStates:
    signs: np.ndarray
    """+1 or -1 for each of the result's atoms. One without a moment keeps its starting sign."""
    collapsed: list[str]
    """Elements of which an atom lost the moment that they usually have."""
    changed: list[str]
    """Elements of which an atom has a moment of quite another size, as from high spin to low."""


def final_states(result: Result, others: Iterable[Result] = ()) -> FinalStates:
    """The spin pattern of this run. What is usual comes from it and the compound's `others`."""
    start = np.array(result.starting_moments)
    final = np.array(result.moments or np.zeros(len(start)))
    if start @ final < 0:  # reversing every spin changes nothing
        final = -final
    usual = {e: np.median(sizes) for e, sizes in _sizes([result, *others]).items()}
    collapsed, changed = set(), set()
    for element, began, size in zip(result.symbols, start, abs(final), strict=True):
        if began and size < NO_MOMENT <= usual[element] / 2:
            collapsed.add(element)
        elif began and _differs(size, usual[element]):
            changed.add(element)
    directed = (start != 0) & (abs(final) >= NO_MOMENT)
    signs = np.where(np.where(directed, final, start) < 0, -1, 1)
    return FinalStates(signs, sorted(collapsed), sorted(changed))


def non_magnetic(results: Iterable[Result]) -> list[int]:
    """The atomic numbers that started with a moment and kept none in any of these runs."""
    return sorted(NUMBERS[e] for e, sizes in _sizes(results).items() if max(sizes) < NO_MOMENT)


def _differs(moment: float, typical: float) -> bool:
    """Wide enough for a change of valence, too narrow for one from high spin to low."""
    return abs(moment - typical) > max(1.0, 0.6 * abs(typical), 0.6 * abs(moment))


def _sizes(results: Iterable[Result]) -> dict[str, list[float]]:
    """By element, the final size of each moment that was started. A run counts once."""
    sizes = defaultdict(list)
    for result in {result.key: result for result in results}.values():
        finals = result.moments or [0.0] * len(result.symbols)
        for element, start, final in zip(
            result.symbols, result.starting_moments, finals, strict=True
        ):
            if start:
                sizes[element].append(abs(final))
    return sizes


def _is_automatic(settings: DftSettings) -> bool:
    fixed = settings.spin == "none" or settings.moments or settings.spin_down
    return settings.geometry == "potential" and not fixed


def _closed_shells(geometry: Geometry) -> dict[str, float]:
    """No moment for the elements that charge balance leaves without unpaired electrons.

    Nor for any in an alloy such as Cu-Au, which has neither anions nor a magnetic element.
    """
    elements = chemistry.elements_of(geometry)
    if (chemistry.ANIONS.keys() | HIGH_SPIN.keys()).isdisjoint(elements):
        return dict.fromkeys(elements, 0)
    return {
        element: 0 for element in elements if not chemistry.may_be_open_shell(element, geometry)
    }


def _reversed_sites(geometry: Geometry, settings: DftSettings) -> np.ndarray:
    # Positions in `spin_down` are fractions of one cell. A lattice carries them to every other.
    on_lattice = isinstance(geometry, ParentLattice | Supercell)
    if settings.spin_down and on_lattice and geometry.spins is not None:
        unreversed = starting_moments(geometry, settings.model_copy(update={"spin_down": []}))
        return (geometry.spins < 0) != (unreversed.sum(axis=1) < 0)
    down = np.zeros(len(geometry.positions), dtype=bool)
    for entry in settings.spin_down:
        if isinstance(entry, str):
            down |= _sites_named(entry, geometry, "spin_down")
            continue
        gaps = geometry.positions - entry
        distances = np.linalg.norm((gaps - np.rint(gaps)) @ geometry.cell, axis=1)
        site = distances.argmin()
        if distances[site] > POSITION_TOLERANCE:
            raise MixsiteError(
                f"dft.spin_down: no site at {entry}. The nearest is {geometry.labels[site]} at "
                f"{geometry.positions[site].round(4).tolist()}; use fractions of the supercell."
            )
        down[site] = True
    return down


def _sites_named(name: str, geometry: Geometry, setting: str) -> np.ndarray:
    named = np.array([name in (label, *label.split("/")) for label in geometry.labels])
    if not named.any():
        raise MixsiteError(
            f"dft.{setting}: no site is labelled '{name}'. "
            f"The sites are {', '.join(dict.fromkeys(geometry.labels))}."
        )
    return named


def _elements_named(label: str, elements: list[str]) -> list[str]:
    """Fe2 means the iron on its site. M1 names no element, so it means all that are there."""
    words = {word.capitalize() for word in re.findall(r"[A-Z][a-z]?|^[a-z]{1,2}", label)}
    words.add(label[:2].capitalize())
    return [element for element in elements if element in words] or elements
