"""The scoreboard: default studies of measured crystals, each prediction beside its measurement.

Every crystal goes through `mixsite init` and `mixsite run`, with no edit but the potential and
the DFT budget. A crystal that has finished is not run again unless --again asks for it.
"""

import argparse
import json
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from benchmarks._processes import MIXSITE, ROOT, measured
from benchmarks._scores import plot, score, summary, table


def study(crystal: str, facts: pd.DataFrame, folder: Path, options: argparse.Namespace) -> dict:
    """Run one crystal unless that is done. Gives its CPU seconds, or why it has no result."""
    quantities, receipt = set(facts["quantity"]), folder / "finished.json"
    if quantities == {"magnetic"} and options.budget == "0":
        return {"problem": "needs DFT"}
    if options.again:
        receipt.unlink(missing_ok=True)
        shutil.rmtree(folder / "results", ignore_errors=True)
    if receipt.exists():
        return json.loads(receipt.read_text())
    if options.show:
        return {"problem": "not run"}
    settings = [] if options.budget == "default" else [f"learning={{budget: {options.budget}}}"]
    settings += [f"potential={options.potential}"] if options.potential else []
    run = ["run", "--cores=1", *(["--config", *settings] if settings else [])]
    # What the store answers is charged at what it once cost.
    stored = folder.glob("dft-store/re*/*/*.json")
    seconds = sum(json.loads(path.read_text()).get("core_seconds", 0) for path in stored)
    try:
        if not (folder / "config.yaml").exists():
            cycled = ["--substitute", "vacancy@Li=0:1"] if "mean voltage" in quantities else []
            cif = options.atlas / f"{crystal}.cif"
            seconds += measured(*MIXSITE, "init", folder, cif, *cycled).cpu_seconds
        seconds += measured(*MIXSITE, *run, cwd=folder).cpu_seconds
    except SystemExit as failure:
        print(failure, file=sys.stderr)
        return {"problem": "failed"}
    receipt.write_text(json.dumps({"cpu_seconds": seconds}))
    print(f"{crystal}: {seconds:.0f} CPU s", file=sys.stderr, flush=True)
    return {"cpu_seconds": seconds}


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("crystals", nargs="*", help="by default all")
    add("--potential", help="by default mixsite's own choice")
    add("--budget", default="0", help="the most DFT runs per crystal, or `default`; by default 0")
    add("--atlas", type=Path, default=ROOT.parent / "shared/data/atlas", help="atlas.csv and CIFs")
    add("--folder", type=Path, default=ROOT / "results/atlas", help="where the work is kept")
    add("--jobs", type=int, default=1, help="crystals at a time, each on one core")
    add("--again", action="store_true", help="after a change of code; the stores are kept")
    add("--show", action="store_true", help="run nothing, and show what has finished")
    add("--plot", type=Path, help="a picture of the table")
    return parser.parse_args()


def main() -> None:
    options = arguments()
    options.atlas = options.atlas.absolute()
    if not (options.atlas / "atlas.csv").exists():
        print(f"Skipped: {options.atlas} has no atlas.csv. Name its folder with --atlas.")
        return
    facts = dict(iter(pd.read_csv(options.atlas / "atlas.csv").groupby("crystal", sort=False)))
    if unknown := set(options.crystals) - set(facts):
        sys.exit(f"The atlas lacks {', '.join(sorted(unknown))}. It has {', '.join(facts)}.")
    home = options.folder.absolute() / f"{options.potential or 'default'}-budget-{options.budget}"

    def scored(crystal: str) -> list[dict]:
        outcome = study(crystal, facts[crystal], home / crystal, options)
        results = home / crystal / "results" / crystal
        return [
            fact | outcome | ({} if "problem" in outcome else score(fact, results))
            for fact in facts[crystal].to_dict("records")
        ]

    with ThreadPoolExecutor(options.jobs) as pool:
        rows = [row for rows in pool.map(scored, options.crystals or facts) for row in rows]
    print(table(rows), summary(rows), sep="\n\n")
    if options.plot:
        plot(rows, options.plot)


if __name__ == "__main__":
    main()
