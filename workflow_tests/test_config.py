import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixsite.config import COMPOUND_NAME, load_config
from mixsite.errors import MixsiteError
from mixsite.files import safe_name

COMPOUND = "compounds:\n  a:\n    cif: a.cif\n"


@pytest.fixture
def load(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.cif").touch()

    def load(text):
        (tmp_path / "config.yaml").write_bytes(text.encode())
        return load_config()

    return load


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (COMPOUND + "    supercel: 2x2x2", "compounds.a.supercel: unknown key.*'supercell'"),
        (COMPOUND + "    dft: {ecutwcf: 30}", "compounds.a.dft.ecutwcf: .*'ecutwfc'"),
        (COMPOUND + "dft: {ECUTWFC: 30}", r"yaml: dft.ECUTWFC: .*'ecutwfc'\.$"),
        (COMPOUND + "model: {}", "model: .*'models'"),
        (COMPOUND + "descriptors: {soap: {rcut: 5}}", "descriptors.soap.rcut: .*'r_cut'"),
        (COMPOUND + "dft: {ecutwfc: high}", "dft.ecutwfc: should be a valid number, not 'high'"),
        (COMPOUND + "dft: {kshift: 1}", "dft.kshift: should be a valid boolean"),
        (COMPOUND + "dft: 40", "dft: should hold"),
        (COMPOUND + "models: {use: [krr_soap]}", "models.use: .*krr-soap"),
        (COMPOUND + "    replay: true", "replay needs energies"),
        (COMPOUND + "    cif: a.cif", "line 4: .*duplicate key"),
        (COMPOUND + "\tblock: x", "line 4"),
        ("compounds: {a: {cif: b.cif}}", "compounds.a.cif: 'b.cif' does not exist.*'a.cif'"),
        ("compounds: {a: {}}", "compounds.a.cif: missing"),
        ("compounds: {../a: {cif: a.cif}}", "cannot name a folder"),
        ("compounds: {'a b;rm': {cif: a.cif}}", "such as 'a_b_rm'"),
        ("compounds: {a: {cif: a.cif}, A: {cif: a.cif}}", "taken"),
        (COMPOUND + "dft: {geometry: ideal}\nlearning: {budget: 0}", "ideal turns it off"),
        (COMPOUND + "dft: {kpoints: [2, 2, 2]}\nlearning: {cells: any}", "with dft.kpoints"),
        ("dft: {}", "nothing to do"),
        ("", "should hold"),
        ("a: " + "[" * 5000, "nested levels"),
        ("# " + "x" * 300_000, "larger than the limit"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)),
            "values",
        ),
    ],
    ids=lambda value: value[-30:],
)
def test_mistakes_are_named(load, text, message):
    with pytest.raises(MixsiteError, match=r"^config\.yaml") as error:
        load(text)
    assert re.search(message, str(error.value)), error.value


def test_compounds_override_single_keys(load):
    config = load(
        COMPOUND + "    dft: {kspacing: 0.3, moments: {Fe: 5}}\n  b:\n    cif: a.cif\n"
        "dft: {ecutwfc: 50, kpoints: [2, 2, 2], moments: {Mn: 4}, conv_thr: 1e-8}\n"
    )
    a, b = (compound.dft for compound in config.compounds.values())
    assert (a.ecutwfc, a.kpoints, a.moments, a.conv_thr) == (50, None, {"Mn": 4, "Fe": 5}, 1e-8)
    assert (b.kpoints, b.moments) == ([2, 2, 2], {"Mn": 4})


def test_a_compounds_budget_is_not_overruled_by_an_inherited_strategy(load):
    config = load(COMPOUND + "    learning: {budget: 5}\nlearning: {strategy: all}\n")
    assert config.compounds["a"].learning.runs(100) == 5


def test_a_compounds_potential_does_not_inherit_anothers_arguments(load):
    text = "    potential: emt\n  b: {cif: a.cif}\npotential: {name: a.B, arguments: {size: 2}}\n"
    a, b = (compound.potential for compound in load(COMPOUND + text).compounds.values())
    assert (a.name, a.arguments, b.name, b.arguments) == ("emt", {}, "a.B", {"size": 2})


def test_a_file_saved_on_windows_with_empty_sections_reads_the_same(load):
    clean = load(COMPOUND)
    assert load("\ufeff" + (COMPOUND + "    dft:\n\nmodels:\n").replace("\n", "\r\n")) == clean


@given(st.text())
def test_any_text_gives_a_safe_name(text):
    assert re.fullmatch(COMPOUND_NAME, safe_name(text))
