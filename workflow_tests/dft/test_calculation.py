import dataclasses
import json
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixsite.calculators import install
from mixsite.calculators.espresso import pseudos
from mixsite.calculators.espresso.calculation import Calculation
from mixsite.calculators.espresso.check import check_executable, check_settings
from mixsite.calculators.espresso.preparation import prepare
from mixsite.calculators.espresso.pw_input import first_numerics, format_input
from mixsite.calculators.espresso.pw_output import site_moments
from mixsite.calculators.espresso.settings import DftSettings, PwSettings
from mixsite.errors import MixsiteError
from mixsite.lattice.configurations import Configurations
from workflow_tests.dft.cells import calculation, ordered


def default(symbols, a=3.0, **settings):
    dft = DftSettings(**{"geometry": "ideal"} | settings)
    return prepare(ordered(symbols, a), [0], dft, PwSettings())[0]


def cutoffs(request):
    return request.physics["system"]["ecutwfc"], request.physics["system"]["ecutrho"]


@pytest.fixture(scope="module")
def silicon():
    return calculation()


@pytest.fixture
def own_folder(tmp_path, silicon):
    """A silicon file that SSSP does not know."""
    shutil.copy(silicon.pseudopotentials["Si"].path, tmp_path / "my silicon.UPF")
    with (tmp_path / "my silicon.UPF").open("a") as file:
        file.write("\n")
    return tmp_path


def test_keys_and_fingerprints_never_change(silicon):
    """Users' stores are found by these. If this fails, every user would repeat all their DFT."""
    assert silicon.key == "c1833090817303fab709f54d86e1b65d"
    assert default(["Fe", "O"], hubbard={"Fe-3d": 4}).key == "2bb1c5660c5289655717cade76e533e0"
    assert default(["Al", "Si"], calculation="vc-relax").key == "7d8474e6a7412fa6855ad7310768af49"
    assert DftSettings(geometry="ideal").fingerprint() == "44136fa355"
    assert DftSettings(geometry="ideal", kspacing=0.15, hubbard={}).fingerprint() == "44136fa355"
    assert DftSettings().fingerprint() != "44136fa355"


@given(
    st.lists(st.integers(0, 10**7), min_size=6, max_size=6),
    st.sampled_from([10**7, 3 * 10**6, 2 * 10**6, 64]),
    st.integers(0, 2**32),
)
def test_key_ignores_rounding_noise_and_atom_order(silicon, numerators, denominator, seed):
    random = np.random.default_rng(seed)
    positions = np.reshape(numerators, (2, 3)) / denominator % 1
    exact = dataclasses.replace(silicon, positions=positions.tolist())
    moved = positions[::-1] + random.normal(0, 1e-14, (2, 3)) + random.integers(-1, 2, (2, 3))
    cell = silicon.cell + random.normal(0, 1e-14, (3, 3))
    noisy = dataclasses.replace(silicon, name="x", positions=moved.tolist(), cell=cell.tolist())
    assert noisy.key == exact.key


def test_key_follows_the_physics_and_nothing_else(silicon, own_folder, tmp_path_factory):
    copy = tmp_path_factory.mktemp("copy")
    shutil.copy(silicon.pseudopotentials["Si"].path, copy / "renamed.upf")
    same = [
        {"extra": {"electrons": {"mixing_beta": 0.1}, "system": {"NBND": 20}}},
        {"hubbard": {"Fe-3d": 4}, "moments": {"Fe": 3}, "hubbard_projectors": "atomic"},
        {"spin": "none", "max_failed": 0.5, "override_functional": True, "ecutwfc": 8.0},
        {"pseudopotentials": str(copy)},
    ]
    assert {calculation(**settings).key for settings in same} == {silicon.key}
    other = [
        *({"a": 3.10001}, {"ecutwfc": 9}, {"ecutrho": 41}, {"kpoints": [2, 2, 3]}),
        *({"kshift": False}, {"degauss": 0.01}, {"smearing": "gaussian"}, {"conv_thr": 1e-8}),
        *({"moments": {"Si": 1}}, {"moments": {"Si": 1}, "spin_down": ["Si1"]}),
        *({"hubbard": {"Si-3p": 1}}, {"calculation": "relax"}, {"symbols": ["Si", "Al"]}),
        {"extra": {"system": {"vdw_corr": "dft-d3"}}},
        {"functional": "PZ", "override_functional": True},
        {"pseudopotentials": str(own_folder)},
    ]
    assert (
        len({silicon.key, *(calculation(**settings).key for settings in other)}) == len(other) + 1
    )


def test_json_round_trip(silicon):
    assert Calculation.from_json(json.loads(json.dumps(silicon.to_json()))) == silicon
    settings = DftSettings(spin_down=["Fe1", [0, 0.5, 0]], extra={"system": {"nosym": True}})
    assert DftSettings.model_validate(settings.model_dump(mode="json")) == settings


def test_defaults_are_converged_and_polarised():
    request = default(["Fe", "O"], a=4.2)
    assert cutoffs(request) == (90, 1080)
    assert request.kpoints == [10, 10, 10]
    assert request.moments == [4, 0]
    text = format_input(request, first_numerics(request))
    assert "starting_magnetization(1) = 0.25\n" in text  # 4 μB of 16 electrons
    assert cutoffs(default(["Fe", "O"], ecutwfc=50)) == (50, 600)
    assert not any(default(["Fe", "O"], spin="none").moments)


def test_composition_range_shares_cutoffs():
    geometry = dataclasses.replace(ordered(["Al", "Al"], 3).geometry, allowed=((13, 26), (0, 13)))
    both = Configurations(geometry, np.array([[13, 13], [26, 0]], np.uint8), np.ones(2, int))
    without_iron, with_vacancy = prepare(both, [0, 1], DftSettings(), PwSettings())
    assert cutoffs(without_iron) == cutoffs(with_vacancy) == (90, 1080)
    assert with_vacancy.symbols == ["Fe"]


def test_every_installed_pseudopotential_has_cutoffs():
    install.install()
    elements = [row["element"] for row in pseudos.sssp_table()]
    found = pseudos.resolve(elements, DftSettings())
    assert len(found) == 85
    assert all(file.cutoffs and 1 <= file.valence <= 40 for file in found.values())


def test_own_pseudopotentials_need_cutoffs_and_alter_the_fingerprint(own_folder):
    geometry = ordered(["Si", "Si"], 3).geometry
    with pytest.raises(MixsiteError, match=r"my silicon.UPF: no converged cutoffs"):
        check_settings(geometry, DftSettings(pseudopotentials=str(own_folder)))
    settings = DftSettings(pseudopotentials=str(own_folder), ecutwfc=30)
    check_settings(geometry, settings)
    with pytest.raises(MixsiteError, match="no pseudopotential for Al"):
        check_settings(ordered(["Si", "Al"], 3).geometry, settings)
    with pytest.raises(MixsiteError, match=r"made for PBE, but dft.functional is PBEsol"):
        check_settings(geometry, settings.model_copy(update={"functional": "PBEsol"}))

    before = settings.fingerprint()
    (own_folder / "my silicon.UPF").touch()
    assert settings.fingerprint() == before
    shutil.copy(own_folder / "my silicon.UPF", own_folder / "other.upf")
    assert settings.fingerprint() != before
    with pytest.raises(MixsiteError, match="Keep one file per element"):
        check_settings(geometry, settings)


@pytest.mark.parametrize(
    ("symbols", "settings", "message"),
    [
        (["U", "O"], {}, "no pseudopotential for U"),
        (["Si", "O"], {"functional": "lda"}, "made for PBE"),
        (["Si", "O"], {"pseudopotentials": "sssp-pbsol"}, "no such folder"),
        (["Fe", "O"], {"moments": {"FE": 4}}, "no site is labelled 'FE'.*Fe1, O2"),
        (["Fe", "O"], {"spin_down": ["O2"]}, "has no moment"),
        (["Fe", "O"], {"spin_down": [[0.1, 0.2, 0]]}, "nearest is Fe1"),
        (["Fe", "O"], {"hubbard": {"Fx-3d": 4}}, "names no element"),
    ],
)
def test_refused_before_any_job(symbols, settings, message, tmp_path, monkeypatch):
    monkeypatch.setenv("MIXSITE_CACHE", str(tmp_path))
    geometry = ordered(symbols, 3).geometry
    with pytest.raises(MixsiteError, match=message):
        check_settings(geometry, DftSettings(**settings))
    check_settings(geometry, DftSettings(functional="pbesol"))
    assert not list(tmp_path.iterdir())


def test_absent_executable_is_refused():
    with pytest.raises(MixsiteError, match=r"pw.executable"):
        check_executable(PwSettings(executable="/nowhere/pw.x"))
    check_executable(PwSettings(executable="pw.x", modules=["qe/7.5"]))


@pytest.mark.parametrize(
    "extra",
    [
        {"electrons": {"SCF_must_converge": False}},
        {"electrons": {"conv_thr": 1.0}},
        {"control": {"forc_conv_thr": 1.0}},
        {"system": {"starting_magnetization(1)": 0.5}},
        {"system": {"Hubbard_U(1)": 4}},
        {"system": {"nosym=.true., scf_must_converge": False}},
        {"system": {"nosym": ".true."}},
        {"electrons": {"mixing_mode": "plain', scf_must_converge=.false., x='"}},
        {"electrons": {"mixing_beta": "low"}},
    ],
)
def test_variables_that_would_fake_or_garble_a_run_are_refused(extra):
    with pytest.raises(MixsiteError):
        DftSettings(extra=extra)


@pytest.mark.parametrize(
    "line",
    [
        "     atom:    {}    charge:   12.3344    magn:   {:7.4f}    constr:    0.0000\n",
        "     atom   {} (R=0.357)  charge= 12.3344  magn= {:7.4f}\n",
    ],
    ids=["6.7", "6.8"],
)
def test_printed_moments_in_both_formats_and_cut_short(line):
    def block(*moments):
        return "Magnetic moment per site\n" + "".join(map(line.format, (1, 2), moments))

    text = block(1, 1) + block(2.9794, -2.9789)
    assert site_moments(text, 2) == [2.9794, -2.9789]
    assert site_moments(text[: text.rindex("789")], 2) is None
