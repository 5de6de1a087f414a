"""The example that replays our own pw.x energies, and its report in a real browser."""

import json
import os
import re
import shutil
import subprocess
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pytest
from matplotlib.image import imread

from mixsite.outputs import write_files
from mixsite.report import summary
from mixsite.report.figures import figure_files
from mixsite.report.measured import read_measured
from mixsite.report.results import Results
from mixsite.report.thermal_figures import occupancies
from mixsite.workflow.steps import write_report
from workflow_tests.workflow.projects import ROOT, mixsite

pytestmark = pytest.mark.xdist_group("report")

MARKUP = "<img src=x onerror=document.title='run'><b>bold</b>"
# The report allows no script of its own, so a frame around it does the measuring.
PROBE = """<iframe src="report.html" style="width: {width}px; border: 0" onload="
  const page = this.contentDocument, all = name => [...page.querySelectorAll(name)];
  document.body.textContent = 'FOUND' + encodeURIComponent(JSON.stringify({{
    title: page.title, text: page.body.textContent, bold: all('b').map(b => b.textContent),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    images: all('img').map(image => [image.src.slice(0, 5), image.naturalWidth > 0]),
  }})) + ' ';"></iframe>"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("selenium")
    for name in ("config.yaml", "SSe4Te.cif", "energies.csv"):
        shutil.copy(ROOT / "examples/selenium" / name, folder)
    quick = "models={folds: 1}", "thermo={effort: 0.01, temperatures: [300, 900]}"
    done = mixsite("run", "--cores=2", "--config", *quick, cwd=folder)
    assert done.returncode == 0, done.stderr
    assert not (folder / "dft-store").exists()
    return folder / "results"


def in_browser(results, width):
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("needs Chromium on PATH")
    (results / "probe.html").write_text(PROBE.format(width=width))
    quiet = ["gpu", "quic", "background-networking", "component-update", "sync"]
    options = [
        *("--headless", "--no-first-run", "--allow-file-access-from-files", "--dump-dom"),
        *(f"--disable-{name}" for name in quiet),
        *["--no-sandbox"] * (os.geteuid() == 0),
        f"--user-data-dir={results.with_name('browser')}",
    ]
    command = [chromium, *options, (results / "probe.html").as_uri()]
    page = subprocess.run(command, capture_output=True, text=True, timeout=300, check=True).stdout
    return json.loads(unquote(re.search(r"FOUND(\S+)", page)[1]))


def test_a_quarter_of_the_energies_gives_the_complete_answer(results):
    truth = pd.read_csv(ROOT / "examples/selenium/energies.csv").set_index("id")["energy"]
    assert len(pd.read_csv(results / "quarter/energies.csv")) == 34
    for name in ("complete", "quarter"):
        lowest = pd.read_csv(results / name / "ground_states.csv").iloc[0]
        assert lowest["id"] == truth.idxmin() and lowest["computed"]
    ranking = pd.read_csv(results / "quarter/ranking.csv").set_index("id")
    assert np.abs(ranking["energy"] - truth).mean() < 0.2 * np.abs(truth - truth.mean()).mean()


def test_every_figure_has_its_numbers_and_is_in_the_report(results):
    figures = list(results.glob("*/figures/*.png"))
    assert len(figures) == (results / "report.html").read_text().count("<img") >= 10
    assert all(len(pd.read_csv(figure.with_suffix(".csv"))) for figure in figures)


@pytest.mark.parametrize("width", [360, 1400])
def test_the_page_needs_nothing_else_and_fits_the_window(results, width):
    page = in_browser(results, width)
    assert "From 34 known energies, replayed from energies.csv" in page["text"]
    assert page["overflow"] == 0
    assert {tuple(image) for image in page["images"]} == {("data:", True)}


def test_energies_from_a_file_are_never_called_dft(results):
    page = (results / "report.html").read_text()
    assert "confirmed by the imported energies" in page
    assert "DFT" not in re.sub(r'base64,[^"]*', "", page[: page.index("<details>")])


def test_only_the_table_of_compositions_confirms_a_ground_state(results, tmp_path):
    folder = shutil.copytree(results / "complete", tmp_path / "complete")
    path = folder / "thermodynamics/compositions.csv"
    pd.read_csv(path).assign(confirmed=False, probability_lower=0.4).to_csv(path, index=False)
    headline = summary.answers(Results(folder))[0]
    assert "not confirmed" in headline and "40%" in headline


def test_two_hundred_sites_give_a_short_figure_with_the_measurements(results, tmp_path):
    folder = shutil.copytree(results / "complete", tmp_path / "complete")
    path = folder / "thermodynamics/occupancies.csv"
    table = pd.read_csv(path)
    table["value"] = table["temperature"] / 1000
    pd.concat(table.assign(site=f"Se{n}/S{n}") for n in range(200)).to_csv(path, index=False)
    measured = tmp_path / "measured.csv"
    measured.write_text("temperature,site,species,value\n500,S199,S,0.37\n500,Xx1,S,0.2\n")
    read = Results(folder, read_measured(measured))
    write_files(folder, figure_files(read, compared=False))
    assert max(len(imread(figure)) for figure in folder.glob("figures/*.png")) < 3000
    lines = [
        line.get_xydata().tolist() for axes in occupancies(read)[0].axes for line in axes.lines
    ]
    assert [[500, 0.37]] in lines
    assert summary.unused(read)[0].startswith("Rows 3 of")


def test_names_containing_markup_stay_text(results, tmp_path, monkeypatch):
    monkeypatch.chdir(
        shutil.copytree(results.parent, tmp_path / "copy", ignore=lambda *_: ["browser"])
    )
    results = tmp_path / "copy/results"
    for name, key in (("composition", "source"), ("energy_origin", "source")):
        path = results / f"quarter/{name}.json"
        content = json.loads(path.read_text()) | {key: MARKUP}
        for site in content.get("sites", []):
            site["label"] = MARKUP
        path.write_text(json.dumps(content))
    (results / "quarter/excluded.csv").write_text(f"id,cause\n{MARKUP},{MARKUP}\n")
    config = json.loads((results / "_settings/report.json").read_text())
    config["compounds"]["quarter"]["cif"] = MARKUP
    (results / "_settings/report.json").write_text(json.dumps(config))
    studies = results.glob("_settings/compounds/*/study.json")
    write_report(list(studies), [], results / "_settings/report.json", results / "report.html")
    page = in_browser(results, 360)
    assert page["text"].count(MARKUP) == 3 + 3 + 2 + 1  # sources, labels, one failure, settings
    assert page["title"] == "mixsite report" and "bold" not in page["bold"]
    assert page["overflow"] == 0
