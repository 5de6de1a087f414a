"""The bulk crystal's averages, transitions and phase diagram, from a cluster model."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from joblib import cpu_count

from mixsite.clusters.hamiltonian import Hamiltonian
from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.models.cluster.posterior import Posterior
from mixsite.models.threads import one_thread
from mixsite.orderings.mixture import Mixture
from mixsite.thermo.bulk.alignment import align
from mixsite.thermo.bulk.canonical import Canonical, Job, sample_canonical
from mixsite.thermo.bulk.coexistence import LeverRule
from mixsite.thermo.bulk.composition import Composition
from mixsite.thermo.bulk.equilibria import is_unstable, opened, over_range, phase_diagram
from mixsite.thermo.bulk.models import prepare
from mixsite.thermo.bulk.notes import diagram_notes, general_notes
from mixsite.thermo.bulk.order import SEPARATION
from mixsite.thermo.bulk.ranges import find_axis, formula, requested
from mixsite.thermo.bulk.results import COLUMNS, Bulk, Snapshot
from mixsite.thermo.phases.calphad import assess, fit_note, tdb
from mixsite.thermo.phases.diagram import PhaseDiagram
from mixsite.thermo.phases.region import Region
from mixsite.thermo.phases.sampling import ground_states
from mixsite.thermo.phases.sections import diagram_rows
from mixsite.thermo.settings import ThermoSettings

if TYPE_CHECKING:
    from mixsite.models.cluster.estimator import ClusterModel

MOST_SNAPSHOTS = 8
"""Temperatures per composition."""


def in_turn(function: Callable, items: list) -> list:
    return [function(item) for item in items]


@contextmanager
def on_cores(cores: int | None) -> Iterator[Callable]:
    """Gives a function like `in_turn` that uses this many cores, by default all."""
    with one_thread(), ThreadPoolExecutor(cores := cores or cpu_count()) as pool:
        yield in_turn if cores == 1 else lambda function, items: list(pool.map(function, items))


def posterior_of(model: object, source: str = "model") -> Posterior:
    from mixsite.models.cluster.estimator import ClusterModel

    posterior = vars(model).get("posterior_") if isinstance(model, ClusterModel) else model
    if not isinstance(posterior, Posterior):
        raise MixsiteError(
            f"{source}: only a fitted cluster model of the infinite lattice can be sampled. Fit "
            "one with `mixsite fit --model cluster`."
        )
    return posterior


def sample(
    model: "ClusterModel | Posterior | Hamiltonian",
    mixture: Mixture,
    settings: ThermoSettings | None = None,
    properties: Mapping[str, Posterior] | None = None,
    cores: int | None = None,
    compounds: Sequence[Configurations] = (),
) -> Bulk:
    """Monte Carlo averages of the infinite crystal, with 90% bands.

    `model` gives the energies. Each of `properties` is averaged over the same orderings. `mixture`
    may have other axes and another origin than the model. By default all cores are used.
    `compounds` are orderings of the model's lattice to try as phases, besides those found here.
    """
    settings, properties = ThermoSettings.of(settings), properties or {}
    belief = model if isinstance(model, Hamiltonian) else posterior_of(model)
    if isinstance(belief, Posterior) and belief.name != "energy":
        raise MixsiteError(f"This model is of {belief.name}. Sampling needs a model of the energy.")
    mixture, labels = align(mixture, belief.parent)
    if not any(len(pool.species) > 1 for pool in mixture.pools) and not belief.parent.has_spins:
        raise MixsiteError(
            f"{mixture.source}: has no mixed site, so there is nothing to sample. Name sites that "
            "exchange their atoms, or substitute a species."
        )
    region = Region(mixture)
    axis = find_axis(region)
    asked = {formula(mixture, one): one for one in requested(region, settings.compositions)}
    models = prepare(belief, mixture, settings)
    job = Job(
        mixture, labels, models, np.unique(settings.temperatures), settings.shells, settings.seed
    )
    effort = settings.effort * min(1, 2 / len(asked))
    with on_cores(cores) as each:
        outer, inner = (each, in_turn) if len(asked) >= (cores or cpu_count()) else (in_turn, each)
        studies = outer(lambda one: sample_canonical(job, one, effort, inner), [*asked.values()])
        amounts = np.array([region.amounts(one) for one in asked.values()])
        diagram = _diagram(job, belief, compounds, studies, settings, each)
        rows: dict[str, list[tuple]] = {name: [] for name in COLUMNS}
        notes = general_notes(job, studies, belief)
        lever = LeverRule(job, diagram, properties) if diagram else None
        limits = list(diagram.limits(amounts)) if diagram else [None] * len(amounts)
        if mixture.ranged:
            rows |= diagram_rows(diagram, settings, diagram.hottest) if diagram else {}
            notes += diagram_notes(diagram, axis)
        for name, own, study, limit in zip(asked, amounts, studies, limits, strict=True):
            composition = Composition(job, name, region, own, study, lever, limit)
            where = name, round(float(axis.x(own)), 6) if axis else np.nan
            for table, row in composition.rows(properties):
                rows[table].append((*where, *row))
            notes += composition.notes()
        fit = assess(diagram) if diagram else None
    notes += [fit_note("the phases", fit)] if fit else []
    potential = isinstance(belief, Posterior) and belief.potential
    basis = f"The model rests on relaxations with {potential}." if potential else ""
    shown = np.unique(np.linspace(0, len(job.betas) - 1, MOST_SNAPSHOTS).round().astype(int))
    snapshots = [
        Snapshot(name, float(temperature), study.large.system.configurations(point.snapshots[:1]))
        for name, study in zip(asked, studies, strict=True)
        for temperature, point in zip(
            job.temperatures[shown], study.large.scan.at(job.betas[shown]), strict=True
        )
    ]
    return Bulk(
        **{name: pd.DataFrame(rows[name], columns=COLUMNS[name]) for name in COLUMNS},
        x_name=axis.species if axis else "",
        snapshots=snapshots,
        ground_states={name: study.ground for name, study in zip(asked, studies, strict=True)},
        notes=notes,
        diagram=diagram,
        tdb=tdb({"the phases": fit}, basis) if fit else "",
    )


def _diagram(
    job: Job,
    belief: Posterior | Hamiltonian,
    compounds: Sequence[Configurations],
    studies: list[Canonical],
    settings: ThermoSettings,
    each: Callable,
) -> PhaseDiagram | None:
    """Over the range; or, for one composition that may separate, over all that it may become."""
    known = [*compounds, *(one.motif for one in studies if one.motif is not None)]
    if job.mixture.ranged:
        return over_range(belief, job.mixture, known, settings, each, job.models.fine)
    domains = any(one.order.kind == SEPARATION for one in studies[0].transitions)
    if (whole := opened(job.mixture, belief, domains)) is None:
        return None
    grounds = ground_states(belief, whole, known)
    unstable = domains or is_unstable(whole, grounds, studies[0].motif)
    return phase_diagram(belief, whole, grounds, settings, each) if unstable else None
