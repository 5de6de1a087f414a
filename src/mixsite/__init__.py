"""Ground states and occupancies of crystals with mixed or partly empty sites.

The names here are the public API. Each is imported when it is first used.
"""

from importlib import import_module
from typing import Any

from mixsite.cache import place_caches

place_caches()

_MODULES = {
    "errors": ["MixsiteError"],
    "study.study": ["Study"],
    "study.result": ["StudyResult"],
    "study.diagrams": ["phase_diagram", "JointDiagram"],
    "crystal.crystal": ["Crystal"],
    "crystal.cif": ["read_cif"],
    "crystal.convert": ["as_crystal"],
    "orderings.settings": ["OrderingSettings"],
    "orderings.space": ["Space", "build_space"],
    "lattice.configurations": ["Configurations"],
    "sampling.lowest_ewald": ["enumerate_configurations", "write_configurations"],
    "orderings.storage": ["read_configurations"],
    "orderings.structures": ["read_structures"],
    "lattice.mapping": ["infer_configurations", "map_structures"],
    "lattice.parent": ["ParentLattice"],
    "lattice.orderings": ["Orderings"],
    "orderings.mixture": ["build_mixture"],
    "orderings.derivatives": ["derivative_structures"],
    "orderings.mixed_cells": ["read_orderings"],
    "calculators.potential.settings": ["PotentialSettings"],
    "calculators.potential.relaxation": ["relax"],
    "thermo.bulk.study": ["sample"],
    "calculators.store": ["Store"],
    "calculators.imports.external": ["read_energies", "read_observations"],
    "descriptors.settings": ["DescriptorSettings"],
    "descriptors.describe": ["describe"],
    "models.registry": ["make_model", "load_model"],
    "models.cluster.estimator": ["ClusterModel"],
    "models.cluster.settings": ["ClusterSettings"],
    "learning.settings": ["LearningSettings"],
    "models.krr.estimator": ["KRR"],
    "models.krr.settings": ["KrrSettings"],
    "models.networks.hdnn": ["HDNN"],
    "models.networks.cgcnn": ["CGCNN"],
    "models.networks.settings": ["HdnnSettings", "CgcnnSettings"],
    "models.evaluation": ["evaluate"],
    "learning.selection": ["select"],
    "sampling.sqs": ["sqs"],
    "thermo.settings": ["ThermoSettings"],
    "thermo.analysis": ["analyse"],
    # `classify` itself is the sub-package's name.
    "classify.classifier": ["Classifier"],
    "classify.site_features": ["site_features"],
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'mixsite' has no attribute {name!r}")
    return getattr(import_module(f"mixsite.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
