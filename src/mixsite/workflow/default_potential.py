"""The potential that a project takes where its config names none.

It is decided once. Another would give other geometries, and so repeat every SCF.
"""

import logging
from pathlib import Path

from mixsite.calculators.potential.built_in import BEST, BUILT_IN, SECOND_BEST
from mixsite.calculators.potential.settings import AUTO
from mixsite.config import Config
from mixsite.files import read_json, write_json
from mixsite.workflow.compound import CompoundPlan

RECORD = Path("potential.json")
FORMAT = ("default-potential", 1)


def with_default_potential(config: Config, *, starting: bool) -> Config:
    """The config, with a name in place of `auto`.

    Only a run that is `starting` fetches or records anything. Until then, the best is assumed.
    """
    plans = [CompoundPlan(name, config) for name in config.compounds]
    users = [one for one in plans if one.uses_potential and one.settings.potential.name == AUTO]
    if not users:
        return config
    if RECORD.exists():
        name = read_json(RECORD, *FORMAT)["name"]
    elif starting:
        from mixsite.calculators.potential.weights import best_available

        if name := _already_used(config, users):
            logging.getLogger("mixsite").warning(
                "The store has this project's relaxations by %s, so that stays its potential.",
                BUILT_IN[name].label,
            )
        write_json(RECORD, *FORMAT, {"name": (name := name or best_available())})
    else:
        name = _already_used(config, users) or BEST
    compounds = {
        key: one.model_copy(update={"potential": one.potential.named(name)})
        for key, one in config.compounds.items()
    }
    return config.model_copy(
        update={"compounds": compounds, "potential": config.potential.named(name)}
    )


def _already_used(config: Config, users: list[CompoundPlan]) -> str | None:
    """The default, if any, that has relaxed these crystals: a store may have no record."""
    from mixsite.calculators.espresso.chemistry import elements_of
    from mixsite.calculators.potential.store import RelaxationStore

    stored = RelaxationStore(config.pw.store).potentials()
    for name in SECOND_BEST, BEST:
        for symbols in stored.get(BUILT_IN[name].label, ()):
            crystals = (set(elements_of(one.space.geometry)) for one in users)
            # A pure element may just as well be another project's.
            if any(symbols <= own and len(symbols) >= min(2, len(own)) for own in crystals):
                return name
    return None
