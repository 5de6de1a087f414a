"""The potential that studies take where their settings name none."""

import logging
from collections.abc import Sequence

from mixsite.calculators.potential.built_in import BEST, BUILT_IN, SECOND_BEST
from mixsite.calculators.potential.settings import AUTO
from mixsite.study.outline import Outline


def needs_default(outline: Outline) -> bool:
    return outline.uses_potential and outline.settings.potential.name == AUTO


def default_potential(outlines: Sequence[Outline], *, fetch: bool = True) -> str:
    """The one that has relaxed these crystals before, or else the best that can be had.

    Another would give other geometries, and so repeat every SCF. Unless it may `fetch` weights,
    the best is assumed. The studies share a store.
    """
    from mixsite.calculators.potential.weights import best_available

    name = _already_used(outlines)
    if name and name != BEST and fetch:
        logging.getLogger("mixsite").warning(
            "The store has this crystal's relaxations by %s, so that stays its potential.",
            BUILT_IN[name].label,
        )
    return name or (best_available() if fetch else BEST)


def _already_used(outlines: Sequence[Outline]) -> str | None:
    from mixsite.calculators.espresso.chemistry import elements_of

    stored = outlines[0].store.potentials()
    for name in SECOND_BEST, BEST:
        for symbols in stored.get(BUILT_IN[name].label, ()):
            crystals = (set(elements_of(one.space.geometry)) for one in outlines)
            # A pure element may just as well be another project's.
            if any(symbols <= own and len(symbols) >= min(2, len(own)) for own in crystals):
                return name
    return None
