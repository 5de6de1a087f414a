"""A compute node on which neither the installation nor the home folder can be written."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import mixsite
from mixsite import cache

PROGRAM = """
import mixsite
from snakemake.common import get_appdirs
from pathlib import Path
Path(get_appdirs().user_cache_dir).mkdir(parents=True)
import numba, numpy
from mixsite.lattice import multiplicity
print(mixsite.__file__, numba.config.CACHE_DIR)
"""


@pytest.mark.parametrize("own_cache", [False, True])
def test_compiled_code_finds_a_place(own_cache, tmp_path):
    """Permissions do not stop root, but a file in a folder's place stops anyone."""
    package = tmp_path / "installed/mixsite"
    shutil.copytree(Path(mixsite.__file__).parent, package, ignore=lambda *_: ["__pycache__"])
    for blocked in [*(init.with_name("__pycache__") for init in package.rglob("__init__.py"))]:
        blocked.touch()
    (tmp_path / "home").touch()
    variables = {"HOME": tmp_path / "home", "PYTHONPATH": package.parent, "TMPDIR": tmp_path}
    variables |= {"MIXSITE_CACHE": tmp_path / "cache"} if own_cache else {}
    said = subprocess.check_output([sys.executable, "-c", PROGRAM], env=variables, text=True)
    expected = tmp_path / ("cache" if own_cache else f"mixsite-{os.getuid()}") / "numba"
    assert said.split() == [str(package / "__init__.py"), str(expected)]


def test_a_temporary_folder_that_others_can_write_is_not_used(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MIXSITE_CACHE", str(tmp_path / "file/cache"))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    own = cache.writable_cache()
    assert cache.writable_cache() == own
    own.chmod(0o777)
    other = cache.writable_cache()
    assert other != own and other.stat().st_mode & 0o077 == 0
