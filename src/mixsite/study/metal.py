"""The energy of the metal against which a voltage is measured, by the compound's own method."""

import numpy as np
from ase.build import bulk

from mixsite.calculators.espresso.method import KSPACING, describe
from mixsite.calculators.potential.record import Relaxation
from mixsite.calculators.potential.relaxation import relax
from mixsite.calculators.potential.remainder import remaining
from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from mixsite.lattice.geometry import Geometry
from mixsite.lattice.orderings import Orderings
from mixsite.study.evidence import was_relaxed
from mixsite.study.setup import DftRequest, Setup


def metal_request(setup: Setup) -> DftRequest:
    """With the compound's settings and cutoffs, on a metal's mesh."""
    ion = setup.outline.metal.ion
    assert ion
    relaxed, atoms = _relaxed(setup), bulk(ion)  # as it is measured at room temperature
    sites, identity = len(atoms), (np.eye(3, dtype=np.int64)[None], np.zeros((1, 3)))
    allowed = ((int(atoms.numbers[0]),),) * sites
    geometry = Geometry(
        atoms.cell.array, atoms.get_scaled_positions(), allowed, (ion,) * sites, *identity
    )
    cell = Configurations(geometry, np.zeros((1, 0), "u1"), np.ones(1, int), names=np.array([ion]))
    changes = {"kpoints": None, "kspacing": KSPACING["metallic"], "hubbard": "none"}
    dft = setup.dft.model_copy(update=changes | {"spin": "none", "moments": {}, "spin_down": []})
    if not setup.outline.settings.code:
        method = describe(setup.listed.geometry, setup.dft)
        dft = dft.model_copy(update={"ecutwfc": method.ecutwfc, "ecutrho": method.ecutrho})
    metal, plain = Orderings.of(setup.parent, [cell]), setup.with_spins(())
    if relaxed:
        return plain.from_relaxations(metal, [relaxed], dft)[0]
    return plain.requests(metal, dft=dft)[0]


def metal_energy(setup: Setup) -> float | None:
    """In eV per atom, or None without a source. A failed DFT run is made pending again."""
    ion, source = setup.outline.metal
    if source in ("config", "none"):
        return setup.outline.settings.metal_energy if ion else None
    relaxed = _relaxed(setup)
    if source == "potential":
        assert relaxed is not None and relaxed.energy is not None
        return relaxed.energy / len(relaxed.symbols)
    key = metal_request(setup).latest(setup.store).key
    if not (result := setup.store.get(key)):
        outcome = setup.store.failure(key) or "is gone"
        setup.store.forget_failures([key])
        raise MixsiteError(
            f"The DFT run of {ion} metal {outcome}. Run again to repeat it, or give the "
            "compound's metal_energy."
        )
    gain = 0.0
    if relaxed and not was_relaxed(result) and result.forces is not None:
        gain, _ = remaining(relaxed, result.forces, result.stress if setup.true_stress else None)
    return (result.energy - gain) / len(result.symbols)


def _relaxed(setup: Setup) -> Relaxation | None:
    if setup.potential is None:
        return None
    ion = setup.outline.metal.ion
    assert ion
    (relaxed,) = relax(bulk(ion), setup.potential, setup.store)
    if relaxed.problem:
        raise MixsiteError(
            f"The potential cannot relax {ion} metal: {relaxed.problem}. Give the compound's "
            "metal_energy, or choose another potential."
        )
    return relaxed
