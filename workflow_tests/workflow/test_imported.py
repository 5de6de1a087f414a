"""What a study makes of a table that has a wrong energy, or is for another cell."""

import pandas as pd
import pytest

from mixsite import Study
from mixsite.errors import MixsiteError
from workflow_tests.workflow.projects import ROOT

SELENIUM = ROOT / "examples/selenium"


def imported(folder, table, **keys):
    table.to_csv(folder / "mine.csv", index=False)
    settings = {"supercell": "2x2x1", "energies": str(folder / "mine.csv"), **keys}
    files = Study(SELENIUM / "SSe4Te.cif", settings).steps.import_energies()
    return files["energies.csv"], files["excluded.csv"]


def test_an_energy_that_the_others_contradict_decides_nothing_until_it_is_accepted(tmp_path):
    table = pd.read_csv(SELENIUM / "energies.csv")[["id", "energy"]]
    table.loc[40, "energy"] -= 5
    wrong = table["id"][40]
    used, excluded = imported(tmp_path, table)
    assert len(used) == 134 and excluded["id"].tolist() == [wrong]
    assert "`accept`" in excluded["cause"][0] and set(used["source"]) == {"file"}
    used, excluded = imported(tmp_path, table, accept=[wrong])
    assert used["id"][used["energy"].idxmin()] == wrong and excluded.empty


def test_a_table_for_another_cell_is_refused(tmp_path):
    table = pd.read_csv(SELENIUM / "energies.csv")[["id", "energy"]]
    with pytest.raises(MixsiteError, match="cell"):
        imported(tmp_path, table, supercell="2x1x2")
