"""The features of one supercell through the API, the command line and the workflow.

Small is MnFe2O4's 1337 configurations and 100 CIFs. Large is PbSnTe2 1x2x3's 29,606 and 1000 CIFs.
Each has 100 planted energies. Times are CPU seconds. The API's are of a second call, without
imports and with the cluster model's prior kept from the first; the others are whole processes. The
workflow's are for that feature's target alone, after those above it.
"""

import json
import sys
import tempfile
from pathlib import Path

import ase.io
import numpy as np
from _processes import MIXSITE, ROOT, measured, row

sys.path.insert(0, str(ROOT))

import mixsite
from mixsite.classify.classifier import classify
from mixsite.classify.prototypes import prototype_cif, prototypes
from mixsite.tables import write_csv
from workflow_tests.models.planted import enumerated, planted

CASES = {
    "small": ("examples/paper/cifs/MnFe2O4.cif", "1x1x1", 100),
    "large": ("examples/cifs/PbSnTe2.cif", "1x2x3", 1000),
}
KNOWN = 100


def prepare(folder, cif, cell, files):
    X = enumerated(cif, supercell=cell)
    rows = np.random.default_rng(0).choice(len(X), KNOWN, replace=False)
    y, frames = planted(X[rows], 0, 0.002), list(X[rows])
    for atoms, energy in zip(frames, y, strict=True):
        atoms.info["energy"] = energy
    ase.io.write(folder / "known.extxyz", frames)
    write_csv({"id": X[rows].ids, "energy": y}, folder / "known.csv")
    (folder / "cifs").mkdir()
    names = list(prototypes())
    for number in range(files):
        (folder / f"cifs/{number}.cif").write_text(prototype_cif(names[number % len(names)]))
    compound = {"cif": str(cif), "supercell": cell, "energies": "known.csv"}
    models = {"use": ["cluster", "krr-soap"]}
    (folder / "config.yaml").write_text(
        json.dumps({"compounds": {"x": compound}, "models": models})
    )
    return X, rows, y


def features(folder, cif, cell, X, rows, y):
    """Per feature: a call of the API, a command, and a target of the workflow."""
    space = [cif, "-s", cell]
    models = {name: mixsite.make_model(name) for name in ("cluster", "krr-soap")}
    settings = mixsite.OrderingSettings(supercell=cell)

    def count():
        return mixsite.build_space(mixsite.read_cif(cif), settings).configurations

    yield "count; dry run", count, ["count", *space], "-n"
    yield (
        "enumerate",
        lambda: enumerated(cif, supercell=cell),
        ["enumerate", *space, "-o", "all.parquet"],
        "results/x/configurations.parquet",
    )
    for name in ("mbtr", "soap"):
        yield (
            f"describe {name}",
            lambda name=name: mixsite.describe(X, name),
            ["describe", "all.parquet", "--descriptor", name, "-o", "matrix.npy"],
            f"results/x/descriptors/{name}.npz",
        )
    for name, model in models.items():
        yield (
            f"fit {name}",
            lambda model=model: model.fit(X[rows], y),
            ["fit", "known.extxyz", "--model", name, "-o", name],
            f"results/x/models/{name}/errors.csv",
        )
        yield (
            f"predict {name}",
            lambda model=model: model.predict(X, return_std=True),
            ["predict", name, "all.parquet"],
            None,
        )
    yield (
        "select 40",
        lambda: mixsite.select(X, 40, X[rows], y),
        ["select", "all.parquet", "-n", "40", "--known", "known.extxyz"],
        None,
    )
    yield "averages", lambda: mixsite.analyse(X, None, rows, y), None, "results/x/ranking.csv"
    yield "classify", lambda: classify(folder / "cifs"), ["classify", "cifs"], None
    yield "report", None, None, "results/report.html"


def main():
    print(f"mixsite --help: {min(measured(*MIXSITE, '--help') for _ in range(3)).seconds:.2f} s")
    for size, (cif, cell, files) in CASES.items():
        print(f"{size:17}   API s command s     MB workflow s    MB")
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            data = prepare(folder, ROOT / cif, cell, files)
            for name, call, command, target in features(folder, ROOT / cif, cell, *data):
                print(row(name, call, command, target, folder), flush=True)


if __name__ == "__main__":
    main()
