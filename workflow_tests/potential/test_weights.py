"""Where weights come from. The only server here is the test's own, on loopback."""

import dataclasses
import hashlib
import shutil
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from mixsite.calculators.potential import weights
from mixsite.calculators.potential.built_in import BEST, BUILT_IN, SECOND_BEST, Weights
from mixsite.errors import MixsiteError

CONTENT = b"weights"
TINY = Weights("nequix", "tiny.nqx", hashlib.sha256(CONTENT).hexdigest())


@pytest.fixture(autouse=True)
def empty_machine(tmp_path, monkeypatch):
    monkeypatch.setenv("MIXSITE_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv("MIXSITE_POTENTIALS", raising=False)
    monkeypatch.setitem(BUILT_IN, BEST, dataclasses.replace(BUILT_IN[BEST], weights=TINY))
    weights.best_available.cache_clear()
    yield
    weights.best_available.cache_clear()


@pytest.fixture
def served(tmp_path, monkeypatch):
    """The folder that the server offers."""
    (folder := tmp_path / "served").mkdir()
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)
    ) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        monkeypatch.setenv("MIXSITE_NEQUIX_URL", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield folder
        server.shutdown()


def test_a_download_is_made_once_and_again_if_damaged(served, caplog):
    (served / TINY.name).write_bytes(CONTENT)
    assert weights.best_available() == BEST and not caplog.text
    weights.find(TINY).write_bytes(CONTENT[:3])
    assert weights.fetch(TINY).read_bytes() == CONTENT
    shutil.rmtree(served)
    assert weights.fetch(TINY).read_bytes() == CONTENT


@pytest.mark.parametrize(
    ("content", "cause"), [(None, "not found"), (b"a proxy's page", "checksum")]
)
def test_a_failed_download_keeps_nothing_and_one_line_names_the_substitute(
    served, content, cause, tmp_path, monkeypatch
):
    if content:
        (served / TINY.name).write_bytes(content)
    with pytest.raises(MixsiteError, match=f"tiny.nqx: .*{cause}.*set MIXSITE_POTENTIALS"):
        weights.fetch(TINY)
    assert not (tmp_path / "cache").exists()
    said = []
    monkeypatch.setattr("logging.Logger.warning", lambda _, text, *parts: said.append(text % parts))
    assert weights.best_available() == weights.best_available() == SECOND_BEST
    (line,) = said
    assert f"{BUILT_IN[SECOND_BEST].label} takes the place of {BUILT_IN[BEST].label}" in line


def test_the_users_folder_comes_first_and_its_mistakes_are_no_cause_to_substitute(
    served, tmp_path, monkeypatch
):
    (served / TINY.name).write_bytes(CONTENT)
    monkeypatch.setenv("MIXSITE_POTENTIALS", str(own := tmp_path / "own"))
    with pytest.raises(MixsiteError, match="own: no such folder"):
        weights.best_available()
    own.mkdir()
    assert weights.fetch(TINY).is_relative_to(tmp_path / "cache")
    (own / TINY.name).write_bytes(CONTENT)
    assert weights.fetch(TINY) == own / TINY.name
    (own / TINY.name).write_bytes(b"tuned")
    with pytest.raises(MixsiteError, match="not the published file"):
        weights.best_available()


def test_only_the_right_checkpoint_is_kept_of_the_wheel(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    wanted = dataclasses.replace(TINY, family="sevennet", name="model.pth")
    with pytest.raises(MixsiteError, match=r"model.pth: cannot be fetched from the package sevenn"):
        weights.fetch(wanted)
    version = weights.SEVENNET.partition("==")[2]
    with zipfile.ZipFile(tmp_path / f"sevenn-{version}-py3-none-any.whl", "w") as wheel:
        about = f"Metadata-Version: 2.1\nName: sevenn\nVersion: {version}\nRequires-Dist: torch\n"
        wheel.writestr(f"sevenn-{version}.dist-info/METADATA", about)
        wheel.writestr(f"sevenn-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\n")
        wheel.writestr("sevenn/may/model.pth", b"earlier")
        wheel.writestr("sevenn/july/model.pth", CONTENT)
    kept = weights.fetch(wanted)
    assert kept.read_bytes() == CONTENT
    assert [path for path in (tmp_path / "cache").rglob("*") if path.is_file()] == [kept]
