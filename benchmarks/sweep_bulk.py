"""The features of the bulk crystal through the API, the command line and the workflow.

The crystal is (Na,K)Cl, with SevenNet-0. The large case has about ten times the small one's work.
Times are CPU seconds. The workflow's are for that feature's target alone, after those above it.
"""

import json
import tempfile
from pathlib import Path

import ase.build
import ase.io
import numpy as np
from _processes import row

import mixsite

CASES = {
    "small": {"cells": 8, "relaxed": 20, "effort": 0.1, "sites": 64},
    "large": {"cells": 12, "relaxed": 200, "effort": 1.0, "sites": 640},
}
HALF, RANGE = {"substitute": {"K@Na": 0.5}}, {"substitute": {"K@Na": [0.0, 1.0]}}


def features(folder, cells, relaxed, effort, sites):
    """Per feature: a call of the API, a command, and a target of the workflow."""
    host = folder / "NaCl.cif"
    ase.build.bulk("NaCl", "rocksalt", 5.95).write(host)
    config = {
        "compounds": {"x": {"cif": host.name, **HALF}},
        "potential": "sevennet-0",
        "learning": {"budget": 0, "relaxations": relaxed},
        "thermo": {"effort": effort},
    }
    (folder / "config.yaml").write_text(json.dumps(config))
    whole, half = (mixsite.build_mixture(host, settings) for settings in (RANGE, HALF))
    every = mixsite.derivative_structures(whole, range(1, cells + 1))
    print(f"{len(every):,} orderings")
    some = list(every[np.random.default_rng(0).choice(len(every), relaxed, replace=False)])
    ase.io.write(folder / "some.extxyz", some)
    in_range, at_half = (["--substitute", f"K@Na={share}"] for share in ("0:1", "0.5"))

    yield "dry run", None, None, "-n"
    yield (
        "enumerate shapes",
        lambda: mixsite.derivative_structures(whole, range(1, cells + 1)),
        ["enumerate", host, *in_range, "--cells", f"1:{cells}", "-o", "all.parquet"],
        None,
    )
    yield (
        "relax",
        lambda: mixsite.relax(some, "sevennet-0"),
        ["relax", "some.extxyz", "--potential=sevennet-0", "-o", "relaxed.extxyz"],
        "results/x/known.json",
    )
    frames, model = ase.io.read(folder / "relaxed.extxyz", ":"), mixsite.make_model("cluster")
    energies = [atoms.get_potential_energy() for atoms in frames]
    yield (
        "fit",
        lambda: model.fit(frames, energies, whole.parent),
        ["fit", "relaxed.extxyz", "--parent", host, *in_range, "-o", "model.npz"],
        "results/x/interactions.csv",
    )
    yield (
        "predict",
        lambda: model.predict(every, return_std=True),
        ["predict", "model.npz", "all.parquet"],
        "results/x/ground_states.csv",
    )
    yield (
        "sample",
        lambda: mixsite.sample(model, half, {"effort": effort}),
        ["sample", "model.npz", host, *at_half, "--effort", effort, "-o", "bulk"],
        "results/x/thermodynamics/transitions.csv",
    )
    yield (
        "sqs",
        lambda: mixsite.sqs(host, HALF, sites=sites),
        ["sqs", host, *at_half, "--sites", sites, "-o", "sqs.vasp"],
        None,
    )
    yield "report", None, None, "results/report.html"
    print((folder / "results/x/thermodynamics/transitions.csv").read_text())


def main():
    for size, case in CASES.items():
        print(f"{size:17}   API s command s     MB workflow s    MB")
        with tempfile.TemporaryDirectory() as scratch:
            for feature in features(Path(scratch), **case):
                # The small case's first calls pay for the imports.
                print(row(*feature, Path(scratch), calls=1 + (size == "small")), flush=True)


if __name__ == "__main__":
    main()
