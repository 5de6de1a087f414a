"""What formal charges say of a compound: whether it should have a gap, and which shells are open.

All of it follows from the states that the sites allow, so it is the same in every supercell. It
only decides where a calculation starts: each SCF's own gap and moments have the last word.
"""

from collections import Counter
from collections.abc import Collection
from typing import Literal

from mixsite.crystal.elements import SYMBOLS
from mixsite.lattice.geometry import Geometry
from mixsite.lattice.states import VACANCY

Bonding = Literal["ionic", "covalent", "metallic"]

ANIONS = {
    **{"F": -1, "O": -2, "Cl": -1, "N": -3, "Br": -1, "I": -1},
    **{"S": -2, "Se": -2, "Te": -2, "H": -1, "P": -3, "As": -3, "Sb": -3},
}
HARD_ANIONS = {"F", "O", "Cl"}
"""Their valence bands are narrow, so few k-points sample them."""
HOLE_ANIONS = {"S", "Se", "Te", "P", "As", "Sb"}
"""Beside these copper keeps a full shell, and any holes go to their bands, as in CuS."""
SOFT_CATIONS = {"Zn", "Cd", "Hg", "Ga", "In", "Tl", "Ge", "Sn"}
"""Their empty s shell makes a low, wide conduction band, which needs more k-points, as in ZnO."""
TETRELS = {"C", "Si", "Ge", "Sn"}

_CATIONS = {
    (1, 1): "H Li Na K Rb Cs Ag",
    (2, 2): "Be Mg Ca Sr Ba Ra Zn Cd",
    (3, 3): "B Al Ga Sc Y La Nd Pm Gd Dy Ho Er Tm Lu Ac",
    (4, 4): "C Si Zr Hf Th",
    (1, 2): "Hg",
    (1, 3): "Cu In Tl Au",
    (2, 3): "Sm Eu Yb",
    (2, 4): "Ti Fe Co Ni Ge Sn Pb Pd Pt",
    (2, 5): "V",
    (2, 6): "Cr",
    (2, 7): "Mn",
    (3, 4): "Ce Pr Tb Rh",
    (3, 5): "N P As Sb Bi Nb Ru Ir",
    (3, 6): "Mo U Np Pu Am Cm",
    (4, 6): "S Se Te W Po",
    (4, 7): "Tc Re Os",
    (5, 5): "Ta",
    (5, 7): "Cl Br I",
}
CATIONS = {element: span for span, names in _CATIONS.items() for element in names.split()}
"""The lowest and highest usual charge."""
LATE_METALS = {"Cr", "Mn", "Fe", "Co", "Ni"}
EMPTY_SHELL = {"Ti", "V", "Cr", "Mn", "Nb", "Mo", "Tc", "W", "Re", "Ce", "U"}
"""At their highest charge these have no d or f electron. Cu has a full shell at its lowest."""


def usual_charges(element: str) -> tuple[int, ...]:
    """The lowest and the highest, or an anion's one; none if the element has no usual charge."""
    return (ANIONS[element],) if element in ANIONS else CATIONS.get(element, ())


def site_elements(geometry: Geometry, states: tuple[int, ...]) -> list[str]:
    """The elements that a site with these states may hold, with either spin or in a group."""
    numbers, atoms = geometry.contents
    return [SYMBOLS[number] for number in numbers[atoms[list(states)].any(axis=0)]]


def elements_of(geometry: Geometry) -> list[str]:
    """Every element that any configuration may hold."""
    return sorted(SYMBOLS[number] for number in geometry.contents[0])


def bonding(geometry: Geometry) -> Bonding:
    """`metallic` unless some filling of the sites is charge-balanced with usual charges.

    A balanced compound is `ionic` if its only anions are O, F and Cl, unless it has a soft cation.
    Otherwise it is `covalent`, as are the alloys of C, Si, Ge and Sn, and crystals with
    disordered molecules.
    """
    elements = set(elements_of(geometry))
    if elements <= TETRELS or geometry.molecules:
        return "covalent"
    lowest, highest, anions = _cell_charge(geometry)
    if not anions or not lowest <= 0 <= highest:
        return "metallic"
    return "ionic" if anions <= HARD_ANIONS and not elements & SOFT_CATIONS else "covalent"


def may_be_open_shell(element: str, geometry: Geometry) -> bool:
    """False where charge balance leaves the d or f shell empty or full, as for Ti in BaTiO3.

    Only O, F and Cl are trusted for this: softer anions bond to each other, as in magnetic CrSb2.
    """
    if element not in {*EMPTY_SHELL, "Cu"} or geometry.molecules:
        return True
    lowest, highest, anions = _cell_charge(geometry)
    if element == "Cu" and anions and anions <= HOLE_ANIONS:
        return False
    if not (anions and anions <= HARD_ANIONS and lowest <= 0 <= highest):
        return True
    if element == "Cu":
        return lowest < 0
    # Spare electrons go to the later 3d metals first: ilmenite is Fe2+ Ti4+.
    return _cell_charge(geometry, () if element in LATE_METALS else LATE_METALS)[1] > 0


def _cell_charge(geometry: Geometry, reduced: Collection[str] = ()) -> tuple[int, int, set[str]]:
    """The lowest and highest formal charge that the cell may have, and its anions.

    Non-metals are taken as anions, the most electronegative first, until they can outweigh the
    cations: S is a cation in a sulfate and an anion in an oxysulfide. The `reduced` elements keep
    their lowest charge.
    """
    elements = elements_of(geometry)
    candidates = [element for element in ANIONS if element in elements]
    sites = Counter(geometry.allowed)
    lowest, highest, anions = 0, 0, HARD_ANIONS & set(candidates)
    for candidate in candidates:
        anions.add(candidate)
        spans = {e: (ANIONS[e],) if e in anions else CATIONS.get(e, (0,)) for e in elements}
        spans |= {element: CATIONS[element][:1] for element in reduced}
        lowest = highest = 0
        for states, count in sites.items():
            charges = [
                charge for element in site_elements(geometry, states) for charge in spans[element]
            ]
            charges += [0] if VACANCY in states else []
            lowest, highest = lowest + count * min(charges), highest + count * max(charges)
        if lowest <= 0:
            break
    return lowest, highest, anions
