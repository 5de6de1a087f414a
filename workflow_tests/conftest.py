import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=25, database=None)
settings.load_profile("quick")

ROOT = Path(__file__).parents[1]
WEIGHTS = ROOT.parent / "shared/data/potentials"
# No test, and no process that one starts, may ask Nequix's makers for its weights.
os.environ["MIXSITE_NEQUIX_URL"] = (ROOT / "workflow_tests/no-weights").as_uri()
if WEIGHTS.is_dir():
    os.environ.setdefault("MIXSITE_POTENTIALS", str(WEIGHTS))


@pytest.fixture(scope="session")
def shared():
    """The folder of reference data beside the checkout; tests that need it skip without it."""
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("needs the reference data in ../shared")
    return folder


@pytest.fixture(scope="session")
def cifs():
    """The project's own example CIFs, by name."""
    return {path.stem: path for path in (ROOT / "examples").glob("**/*.cif")}
