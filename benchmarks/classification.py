"""The shipped classifier on the test compounds, and the site features' speed against pymatgen.

Run `python benchmarks/classification.py [accuracy [--no-noise]|speed]`.
Times are CPU seconds on one core.
"""

import re
import resource
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from disorder import as_ordered, as_refined
from sklearn.metrics import f1_score

from mixsite.classify.classifier import Classifier
from mixsite.classify.collection import entries
from mixsite.classify.feature_tables import write_sites
from mixsite.classify.geometry.readings import skeleton_of
from mixsite.classify.networks.training import confusion, scores
from mixsite.classify.rules.frameworks import find_framework, framework_type
from mixsite.classify.settings import Split
from mixsite.classify.split import TEST, combination, hash_fraction, side
from mixsite.crystal.cif import parse_cif
from mixsite.errors import MixsiteError
from mixsite.yaml_file import read_yaml

HERE = Path(__file__).parent
CORPUS = HERE.parents[1] / "shared" / "data" / "crystals"
ARCHIVE = CORPUS / "crystals.tar.xz"
NOISE = 0.02
EVERY = 20
SAMPLED = {"other": 3, "perovskite": 3}


def shaken_supercell(crystal, random):
    """The crystal written as a CIF in P1 and read back. Short axes are doubled, as is always the
    shortest, and every coordinate gets Gaussian noise."""
    lengths = np.linalg.norm(crystal.cell, axis=1)
    repeats = 1 + ((lengths < 7) | (np.arange(3) == lengths.argmin()))
    cell = crystal.cell * repeats[:, None]
    unit = crystal.cell / lengths[:, None]
    angles = np.degrees(np.arccos((unit @ unit.T)[[1, 0, 0], [2, 2, 1]]))
    lines = ["data_shaken", "_space_group_name_H-M_alt 'P 1'"]
    lines += [f"_cell_length_{axis} {x}" for axis, x in zip("abc", lengths * repeats, strict=True)]
    names = ("alpha", "beta", "gamma")
    lines += [f"_cell_angle_{name} {x}" for name, x in zip(names, angles, strict=True)]
    tags = ("label", "type_symbol", "fract_x", "fract_y", "fract_z", "occupancy")
    lines += ["loop_", *(f"_atom_site_{tag}" for tag in tags)]
    shifts = np.array(list(np.ndindex(*repeats)))
    for site in crystal.sites:
        places = (site.positions + shifts[:, None]).reshape(-1, 3) / repeats
        for x, y, z in places + random.normal(0, NOISE, places.shape) @ np.linalg.inv(cell):
            lines += [
                f"{o.element}{len(lines)} {o.element} {x:.6f} {y:.6f} {z:.6f} {o.occupancy:.5f}"
                for o in site.occupants
            ]
    return parse_cif("\n".join(lines).encode(), crystal.source, audit=False, tolerance=None)


def answers_for_test_files(classifier, noise):
    random = np.random.default_rng(0)

    def answer(crystal):
        if side(combination(crystal.composition), Split()) != TEST:
            return None
        try:
            shaken = classifier.name(shaken_supercell(crystal, random)).type if noise else None
        except MixsiteError as error:
            print("Left out of the supercells:", error)
            shaken = None
        row = {**classifier.name(crystal)._asdict(), "shaken": shaken}
        row["label"] = framework_type(skeleton_of(crystal))
        row["label_by_readings"] = find_framework(crystal)[0]
        # Every typed crystal gets disorder, but of the two commonest labels only a sample.
        row["weight"] = SAMPLED.get(row["label"], 1)
        if hash_fraction(crystal.source) * row["weight"] < 1:
            for disorder in (as_refined, as_ordered):
                row[disorder.__name__] = classifier.name(disorder(crystal, random)).type
        return row

    rows = (entry.attempt(answer) for entry in entries(ARCHIVE))
    return pd.DataFrame([row for row in rows if isinstance(row, dict)]).set_index("file")


def accuracy():
    classifier = Classifier.load()
    types = list(classifier.types)
    table = answers_for_test_files(classifier, noise="--no-noise" not in sys.argv)

    def scored(part, column):
        part = part.dropna(subset=column)
        true, given = (part[name].map(types.index).to_numpy() for name in ("label", column))
        return pd.DataFrame(scores(confusion(true, given, len(types))), index=types)

    print(scored(table, "type").assign(files=table["label"].value_counts()).round(3), "\n")
    computed = table.index.str.startswith("mp/")
    print("compounds      files  written as        macro precision  recall     F1")
    for name, part in {
        "all": table,
        "experimental": table[~computed],
        "computed": table[computed],
    }.items():
        for column, form in {"type": "given", "shaken": f"P1, {NOISE} Å"}.items():
            if not part[column].count():
                continue
            p, r, f = scored(part, column).mean()
            print(f"{name:13}{part[column].count():7}  {form:18}{p:15.3f}{r:8.3f}{f:7.3f}")

    f1 = f1_score(table["label_by_readings"], table["type"], average="macro")
    print(f"\nF1 against the rules on all readings, not on the plainest alone: {f1:.4f}")
    part = table.dropna(subset="as_refined")
    for column in ("type", "as_refined", "as_ordered"):
        f1 = f1_score(part["label"], part[column], average="macro", sample_weight=part["weight"])
        print(f"F1 on the {len(part)} files that get disorder, {column}: {f1:.4f}")

    right = table["type"] == table["label"]
    bands = pd.cut(table["probability"], [0, 0.7, 0.9, 0.99, 1])
    bins = table.assign(right=right).groupby(bands, observed=True)
    bins = bins.agg(
        files=("right", "size"), stated=("probability", "mean"), right=("right", "mean")
    )
    error = np.average((bins["stated"] - bins["right"]).abs(), weights=bins["files"])
    print(f"\n{bins.round(4)}\nExpected calibration error {error:.4f}")
    unsure = table["unsure"]
    print(
        f"Unsure: {unsure.sum()} files, with {(unsure & ~right).sum()} of {(~right).sum()} errors"
    )

    groups = read_yaml(HERE / "mineral_types.yaml")
    type_of = {mineral: name for name, minerals in groups.items() for mineral in minerals.split()}
    minerals = pd.read_csv(CORPUS / "index.csv.gz", index_col="file")["mineral"].dropna()
    settled = minerals.map(lambda name: type_of.get(re.sub(r"-\(.*", "", name.lower()))).dropna()
    named = table.join(settled.rename("settled"), how="inner").join(minerals)
    agrees = named["type"] == named["settled"]
    typed = named["settled"] != "other"
    print(f"\nMineral names: agrees with {agrees.sum()} of {len(named)} ({agrees.mean():.1%});")
    print(f"with {agrees[typed].sum()} of the {typed.sum()} that name one of the nine types")
    print(named.loc[~agrees, ["mineral", "type", "label", "probability"]])


def through_pymatgen(path):
    """Only what the features need from it, by its fastest calls; the sums are not even taken."""
    from pymatgen.core import Structure
    from pymatgen.symmetry.analyzer import SpacegroupAnalyzer

    structure = Structure.from_file(path)
    sites = SpacegroupAnalyzer(structure, 0.01).get_symmetrized_structure().equivalent_sites
    if len(sites) <= 6:
        structure.get_neighbor_list(25, [orbit[0] for orbit in sites])


def speed():
    def timed(collection, files):
        start = time.process_time()
        write_sites(collection, Path(scratch, "sites.parquet"))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
        return 1e3 * (time.process_time() - start) / files, peak

    with tempfile.TemporaryDirectory() as scratch:
        for total, entry in enumerate(entries(ARCHIVE), 1):
            if total % EVERY == 0:
                Path(scratch, f"{total}.cif").write_bytes(entry.content)
        sample = sorted(Path(scratch).glob("*.cif"))
        timed(scratch, len(sample))  # imports are left out of the timing on both sides
        ours, whole = timed(scratch, len(sample)), timed(ARCHIVE, total)
        through_pymatgen(sample[0])
        start = time.process_time()
        for path in sample:
            try:
                with warnings.catch_warnings(action="ignore"):
                    through_pymatgen(path)
            except (ValueError, KeyError, TypeError):
                continue
        peer = 1e3 * (time.process_time() - start) / len(sample)
    print("site features         files  ms per file  speed-up  peak MB")
    print(f"pymatgen, sample    {len(sample):7}{peer:13.1f}")
    for name, files, (ms, peak) in (("sample", len(sample), ours), ("whole", total, whole)):
        print(f"mixsite, {name:11}{files:7}{ms:13.1f}{peer / ms:10.1f}{peak:9.0f}")


if __name__ == "__main__":
    if not ARCHIVE.exists():
        print(f"Skipped: needs {ARCHIVE}")
        sys.exit()
    for part in (speed, accuracy):  # speed first, for its peak memory
        if part.__name__ in sys.argv[1:] or len(sys.argv) == 1:
            part()
