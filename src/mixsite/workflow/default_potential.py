"""The potential that a project takes where its config names none.

It is decided once. Another would give other geometries, and so repeat every SCF.
"""

from pathlib import Path

from mixsite.config import Config
from mixsite.files import read_json, write_json
from mixsite.study.default_potential import default_potential, needs_default
from mixsite.workflow.compound import CompoundPlan

RECORD = Path("potential.json")
FORMAT = ("default-potential", 1)


def with_default_potential(config: Config, *, starting: bool) -> Config:
    """The config, with a name in place of `auto`. Only a run that is `starting` records it."""
    users = list(filter(needs_default, (CompoundPlan(name, config) for name in config.compounds)))
    if not users:
        return config
    if RECORD.exists():
        name = read_json(RECORD, *FORMAT)["name"]
    else:
        name = default_potential(users, fetch=starting)
        if starting:
            write_json(RECORD, *FORMAT, {"name": name})
    compounds = {
        key: one.model_copy(update={"potential": one.potential.named(name)})
        for key, one in config.compounds.items()
    }
    return config.model_copy(
        update={"compounds": compounds, "potential": config.potential.named(name)}
    )
