import json
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from mixsite.cli import application
from mixsite.crystal.cif import read_cif
from mixsite.errors import MixsiteError
from mixsite.orderings.enumeration import enumerate_configurations
from mixsite.orderings.space import build_space
from mixsite.orderings.storage import read_configurations, write_configurations


def run(*arguments):
    return CliRunner().invoke(application(), list(map(str, arguments)), catch_exceptions=False)


def test_count_is_light_and_prints_only_json(cifs):
    script = (
        "import sys; from mixsite.cli import application; "
        "application()(sys.argv[1:], standalone_mode=False); "
        "assert not {'numba', 'pandas', 'pyarrow', 'pymatgen', 'scipy'} & set(sys.modules)"
    )
    arguments = ["count", cifs["Cr0.2Mn0.6Ni1.2Zr"], "--counts", "Cr1=2,Mn1=5,Ni1=9", "--json"]
    summary = json.loads(subprocess.check_output([sys.executable, "-c", script, *arguments]))
    assert (summary["arrangements"], summary["configurations"]) == (240240, 1330)
    assert summary["formula"] == "Cr2 Mn5 Ni9 Zr8"


def test_count_shows_the_rounding(cifs):
    result = run("count", cifs["Cr0.2Mn0.6Ni1.2Zr"])
    assert ["Cr1", "16", "1.6", "1"] in [line.split() for line in result.stdout.splitlines()]
    assert "--counts Cr1=2,Mn1=5,Ni1=9" in result.stdout
    assert "1x1x5" in result.stdout
    assert "do not fit" in result.stderr


def test_a_crystal_without_its_hydrogen_is_counted_but_not_listed(cifs, tmp_path):
    hydroxide, output = tmp_path / "hydroxide.cif", tmp_path / "x.parquet"
    hydroxide.write_text(cifs["PbSnTe2"].read_text().replace("Te1 Te2-", "O1 OH"))
    result = run("count", hydroxide, "-s", "1x2x2", "--json")
    assert json.loads(result.stdout)["configurations"] == 153
    assert "Hydrogen without positions" in result.stderr

    refusal = "hydrogen without positions.*add the hydrogen"
    for options in ([], ["--primitive", "-s", "2x1x1", "--selection", "random", "-n", "1"]):
        with pytest.raises(MixsiteError, match=refusal):
            run("enumerate", hydroxide, "-o", output, *options)
    space = build_space(read_cif(hydroxide))
    with pytest.raises(MixsiteError, match=refusal):
        enumerate_configurations(space)
    with pytest.raises(MixsiteError, match=refusal):
        write_configurations(space, output)
    assert not output.exists()
    assert (
        "Wrote 1 configuration " in run("enumerate", hydroxide, "-o", output, "--no-audit").stdout
    )


@pytest.mark.parametrize(
    ("options", "rows"),
    [
        ([], 1337),
        (["--exchange"], 4222),
        (["--exchange-sites", "Mn1,Mn2", "--counts", "Mn=0:1"], 3),
        (["--selection", "lowest_ewald", "--keep", "4", "--charges", "Mn=2.0"], 4),
        (["--supercell", "2x2x1", "--selection", "random", "-n", "5", "--seed", "3"], 5),
    ],
)
def test_enumerate(cifs, tmp_path, options, rows):
    result = run("enumerate", cifs["MnFe2O4"], "-o", tmp_path / "x.parquet", *options)
    assert f"Wrote {rows:,} configurations" in result.stdout
    assert len(read_configurations(tmp_path / "x.parquet")) == rows


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--supercell", "2x2"], "--supercell: '2x2' is not a supercell"),
        (["--counts", "Pb1=1.5"], "--counts: cannot use 'Pb1=1.5'"),
        (["--counts", "Pb1=1", "--counts", "Pb1=2"], "Name each once"),
        (["--selection", "best", "--keep", "1"], "--selection: .*lowest_ewald"),
        (["--selection", "random"], "needs keep"),
        (["--supercell", "3x3x3"], "past the budget"),
    ],
)
def test_bad_options_leave_no_file(cifs, tmp_path, options, message):
    with pytest.raises(MixsiteError, match=message):
        run("enumerate", cifs["PbSnTe2"], "-o", tmp_path / "x.parquet", *options)
    assert not list(tmp_path.iterdir())
