"""Imports run one way, and heavy ones happen only where they are needed."""

import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

import mixsite

PACKAGE = Path(mixsite.__file__).parent
STAGES = [
    *("crystal", "lattice", "orderings", "clusters", "calculators", "descriptors", "models"),
    *("sampling", "observables", "thermo", "learning", "classify", "report", "study"),
]
DOORS = ["config", "workflow", "cli"]
ORDER = STAGES + DOORS


def imported_by(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("mixsite."):
            yield node.module.split(".")[1]


@pytest.mark.parametrize("path", sorted(PACKAGE.glob("[a-z]*.py")), ids=lambda path: path.stem)
def test_shared_modules_import_no_stage(path):
    allowed = STAGES if path.stem == "config" else []
    assert set(imported_by(path)) & set(ORDER) <= set(allowed)


def test_every_package_has_its_place_in_the_order():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == set(ORDER) - {"config"}


@pytest.mark.parametrize("stage", [name for name in ORDER if name != "config"])
def test_a_stage_imports_only_earlier_ones(stage):
    earlier = ["crystal"] if stage == "classify" else ORDER[: ORDER.index(stage)]
    for path in (PACKAGE / stage).rglob("*.py"):
        assert set(imported_by(path)) & set(ORDER) <= {stage, *earlier}, path


def test_no_modules_import_each_other_in_a_circle():
    """Imports inside functions and for types count too."""
    modules = {
        ".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): ast.parse(
            path.read_text()
        )
        for path in PACKAGE.rglob("*.py")
    }
    graph = {
        name: {
            target
            for node in ast.walk(tree)
            if isinstance(node, ast.ImportFrom)
            for target in (node.module, *(f"{node.module}.{one.name}" for one in node.names))
        }
        for name, tree in modules.items()
    }
    assert set(graphlib.TopologicalSorter(graph).static_order()) >= set(modules)


@pytest.mark.parametrize(
    ("statement", "absent"),
    [
        ("import mixsite.cli", {"numpy", "pydantic", "snakemake"}),
        ("import mixsite.workflow.project", {"numba", "pandas", "sklearn", "pymatgen", "ase"}),
        (
            "from mixsite import KRR, ClusterModel, Classifier, analyse, describe, select",
            {"tensorflow", "keras"},
        ),
    ],
)
def test_heavy_libraries_wait_until_they_are_used(statement, absent):
    program = f"{statement}; import sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert not absent & set(loaded)
