"""Ids name one ordering in one cell; released ones migrate; every file reads back."""

import gzip
import json
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path

import ase.io
import numpy as np
import pytest
from ase.build import bulk
from typer.testing import CliRunner

from mixsite.cli import application
from mixsite.errors import MixsiteError
from mixsite.lattice.ids import Naming
from mixsite.lattice.mapping import map_structures
from mixsite.orderings.derivatives import derivative_structures, reduced
from mixsite.orderings.enumeration import enumerate_configurations
from mixsite.orderings.mixed_cells import read_orderings
from mixsite.orderings.small_spaces import is_small, list_small
from mixsite.orderings.space import build_space
from mixsite.orderings.storage import read_configurations, write_configurations
from mixsite.orderings.structures import read_structures
from workflow_tests.lattice.parents import fcc, hcp

EXAMPLES = Path(__file__).parents[2] / "examples"
SELENIUM = EXAMPLES / "selenium" / "SSe4Te.cif"


def listed(path=SELENIUM, **settings):
    return enumerate_configurations(build_space(path, settings))


def mixsite(*words):
    return CliRunner().invoke(application(), list(map(str, words)), catch_exceptions=False).stdout


def test_another_cell_s_ids_and_released_ids_are_refused():
    flat, tall = listed(supercell="2x2x1"), listed(supercell="2x1x2")
    assert not set(flat.ids) & set(tall.ids)
    with pytest.raises(MixsiteError, match="another cell or crystal"):
        tall.rows(flat.ids)
    with pytest.raises(MixsiteError, match="mixsite migrate"):
        flat.rows(Naming(flat.geometry, released=True).ids(flat.occupations))
    assert flat[5].ids.tolist() == [flat.ids[5]] and flat[-1].atoms(0) == flat.atoms(134)


def test_ids_survive_noise_and_a_wider_choice_of_species():
    salt = bulk("NaCl", "rocksalt", 5.6, cubic=True)
    narrow = listed(salt, substitute={"K@Na": 0.5})
    wide = listed(salt, substitute={"K@Na": "0:1", "Br@Cl": "0:1"})
    assert wide[wide.rows(narrow.ids)].atoms(0) == narrow.atoms(0)
    geometry, random = narrow.geometry, np.random.default_rng(0)
    noisy = replace(
        geometry,
        cell=geometry.cell + random.normal(0, 1e-6, (3, 3)),
        positions=(geometry.positions + random.normal(0, 1e-6, (8, 3))) % 1,
    )
    assert (replace(narrow, geometry=noisy).ids == narrow.ids).all()
    larger = replace(geometry, cell=1.01 * geometry.cell)
    assert (replace(narrow, geometry=larger).ids != narrow.ids).all()


@pytest.mark.parametrize("name", ["old.csv", "old.csv.gz", "old.xlsx"])
def test_migrate_converts_a_table_only_for_its_own_cell(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    shutil.copy(SELENIUM, "se.cif")
    found, table = listed(supercell="2x2x1"), Path(name)

    def text(ids):
        return b"id;energy\r\n" + "".join(f"{one};-1,5\r\n" for one in ids).encode()

    def configure(cell):
        compound = {"cif": "se.cif", "supercell": cell, "energies": name}
        Path("config.yaml").write_text(json.dumps({"compounds": {"se": compound}}))

    old = text(Naming(found.geometry, released=True).ids(found.occupations))
    if name.endswith("xlsx"):
        with zipfile.ZipFile(table, "w") as book:
            book.writestr("xl/sharedStrings.xml", old)
    else:
        table.write_bytes(gzip.compress(old) if name.endswith("gz") else old)
    before = table.read_bytes()
    configure("2x1x2")
    with pytest.raises(MixsiteError, match="10 of its 135 ids"):
        mixsite("migrate")
    assert table.read_bytes() == before
    configure("2x2x1")
    assert "converted 135 ids" in mixsite("migrate")
    assert "Nothing was changed" in mixsite("migrate")
    assert Path(f"{name}.released").read_bytes() == before
    after = gzip.decompress(table.read_bytes()) if name.endswith("gz") else table.read_bytes()
    if name.endswith("xlsx"):
        with zipfile.ZipFile(table) as book:
            after = book.read("xl/sharedStrings.xml")
    assert after == text(found.ids)


@pytest.mark.parametrize("name", ["x.parquet", "x.extxyz", "cifs", "x.vasp", "x.traj"])
def test_files_of_mixed_cells_read_back(tmp_path, name):
    mixture = hcp()
    known = derivative_structures(mixture, [1, 2])[::-1]
    assert write_configurations(known, tmp_path / name) == len(known)
    data = read_structures(tmp_path / name)
    assert sorted(data.ids) == sorted(known.ids)
    assert (reduced(map_structures(data.structures, mixture.parent)).ids == data.ids).all()
    if name == "x.parquet":
        assert (read_orderings(tmp_path / name).ids == known.ids).all()
        with pytest.raises(MixsiteError, match="read_orderings"):
            read_configurations(tmp_path / name)


def test_spins_are_stored(tmp_path):
    known = derivative_structures(fcc().with_spins([29, 79]), [2])
    write_configurations(known.parts[0], tmp_path / "x.parquet")
    assert (read_configurations(tmp_path / "x.parquet").ids == known.parts[0].ids).all()


def test_the_commands_take_a_poscar_with_cells_and_substitute(tmp_path):
    ase.io.write(tmp_path / "POSCAR", bulk("Cu", cubic=True))
    start = [tmp_path / "POSCAR", "--substitute", "Au@Cu=0:1"]
    summary = json.loads(mixsite("count", *start, "--cells", "1:6", "--json"))
    assert summary["configurations"] == 137
    assert "Wrote 10 " in mixsite("enumerate", *start, "--cells", "1:3", "-o", tmp_path / "x.vasp")
    assert len((tmp_path / "x.vasp" / "index.csv").read_text().splitlines()) == 11
    mixsite("enumerate", start[0], "--substitute", "Au@Cu=0.25", "-o", tmp_path / "one.vasp")
    assert ase.io.read(tmp_path / "one.vasp").get_chemical_formula() == "AuCu3"
    for words, cause in [
        (["--cells", "5:2"], "fewest to most"),
        (["--cells", "1:999999"], "1 to 40"),
        (["--cells", "30"], "budget"),
        (["--cells", "2", "-s", "2x2x2"], "not both"),
        (["--substitute", "Ag@Cu=2"], "fraction of the site"),
    ]:
        with pytest.raises(MixsiteError, match=cause):
            mixsite("enumerate", *start, *words, "-o", tmp_path / "y.parquet")
    with pytest.raises(MixsiteError, match="is the input"):
        mixsite("enumerate", *start, "-o", start[0])


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("paper/cifs/MnFe2O4.cif", {}),
        ("paper/cifs/Cr0.2Mn0.6Ni1.2Zr.cif", {"counts": {"Cr1": 2, "Mn1": 5, "Ni1": 9}}),
        ("paper/cifs/Co2Ni2Nb2O9.cif", {"exchange": True}),
        ("selenium/SSe4Te.cif", {"supercell": "2x1x1", "all_compositions": True}),
    ],
)
def test_small_spaces_are_listed_as_the_walk_lists_them(name, settings):
    import numba  # noqa: F401  Once it is loaded, `enumerate_configurations` uses the walk.

    space = build_space(EXAMPLES / name, settings)
    walked = enumerate_configurations(space)
    parts = [list_small(space, composition) for composition in space.compositions]
    assert is_small(space)
    assert np.array_equal(np.vstack([part.occupations for part in parts]), walked.occupations)
    assert np.array_equal(np.hstack([part.multiplicities for part in parts]), walked.multiplicities)


def test_a_small_enumeration_loads_no_compiler(tmp_path):
    words = ["enumerate", EXAMPLES / "paper/cifs/MnFe2O4.cif", "-o", tmp_path / "x.parquet"]
    command = [sys.executable, "-X", "importtime", "-m", "mixsite", *words]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "numpy" in loaded and not loaded & {"numba", "scipy", "pandas", "ase"}
