"""The default network's training examples: each crystal as it is, and distorted copies of it."""

from dataclasses import dataclass
from functools import cached_property, partial
from itertools import cycle, islice
from typing import NamedTuple, TextIO

import numpy as np
import pandas as pd
import pyarrow as pa

from mixsite.classify.collection import entries, with_progress
from mixsite.classify.feature_tables import Row, read_table, write_table
from mixsite.classify.geometry.elements import element_data
from mixsite.classify.geometry.environments import environments
from mixsite.classify.geometry.readings import LITHIUM
from mixsite.classify.geometry.skeleton import Skeleton
from mixsite.classify.networks import distortions
from mixsite.classify.rules.frameworks import find_framework, framework_type
from mixsite.classify.rules.labels import matched_sample
from mixsite.classify.settings import OTHER, TYPES
from mixsite.classify.split import hash_fraction
from mixsite.crystal.crystal import Crystal
from mixsite.files import PathLike

SLOTS = 12
"""Atoms that stand for a crystal in training; classifying uses all of them."""
OTHERS_PER_TYPED = 3
COPIES, COPIES_IF_RARE, RARE = 4, 12, 0.1
SMALLEST_CELL, SMALLEST_DEFECTIVE_CELL = 16, 32
MOST_DEFECTS = 0.07
"""The share of the atoms that may be missing, and that may be added, without a change of type."""
GUESTS = (LITHIUM, LITHIUM, 8, 11)
"""Atomic numbers of the usual interstitials."""
LARGE_STRAIN = 0.06
RULED = (*TYPES, OTHER)
"""The labels that the geometric rules give; a user's own types have no such rule."""

COLUMNS = {
    "combination": pa.string(),
    "labels": pa.list_(pa.string()),
    "atoms": pa.binary(),
    "shares": pa.list_(pa.float32()),
}


class Examples(NamedTuple):
    combinations: np.ndarray
    labels: np.ndarray
    original: np.ndarray
    """False for the distorted copies."""
    atoms: np.ndarray
    """(examples, SLOTS, features), float16."""
    shares: np.ndarray


def write_examples(
    collection: PathLike,
    compounds: pd.DataFrame,
    path: PathLike,
    workers: int = 1,
    progress: TextIO | None = None,
) -> None:
    """Write the examples of a sample of `compounds`, the table of `labels.label_compounds`."""
    chosen = compounds[matched_sample(compounds, compounds["corrected"], OTHERS_PER_TYPED)]
    frequency = chosen["corrected"].value_counts(normalize=True)
    work = {
        place: partial(
            _examples_of,
            combination=combination,
            label=label,
            copies=COPIES_IF_RARE if frequency[label] < RARE else COPIES,
        )
        for place, combination, label in chosen[["combination", "corrected"]].itertuples()
    }
    found = with_progress(entries(collection), "Local geometry", progress)
    tasks = ((entry, work[place]) for place, entry in enumerate(found) if place in work)
    write_table(tasks, path, "examples", COLUMNS, workers)


def read_examples(path: PathLike) -> Examples:
    table = read_table(path, "examples")
    table = table.filter(table["error"].is_null())
    labels = table["labels"].to_pylist()
    counts = np.array([len(row) for row in labels])
    total = counts.sum()
    return Examples(
        np.repeat(table["combination"].to_pylist(), counts),
        np.concatenate(labels),
        np.isin(np.arange(total), np.cumsum(counts) - counts),
        np.frombuffer(b"".join(table["atoms"].to_pylist()), "<f2").reshape(total, SLOTS, -1),
        np.concatenate(table["shares"].to_numpy()).reshape(total, SLOTS),
    )


def _examples_of(crystal: Crystal, combination: str, label: str, copies: int) -> Row:
    """A row of `COLUMNS`: the features of the crystal, then of `copies` distorted copies."""
    random = np.random.default_rng(int(hash_fraction(crystal.source) * 2**48))
    _, original = find_framework(crystal)
    changes = _Changes(original, label, random)
    kinds = cycle([changes.substituted, changes.defective, changes.rebuilt, changes.defective])
    examples = [(original, label), *(change() for change in islice(kinds, copies))]
    atoms: list[np.ndarray] = []
    shares = []
    for skeleton, _ in examples:
        if atoms:
            skeleton = distortions.shaken(skeleton, random)
        picked, share = _representatives(_alike(skeleton, exact=not atoms), random)
        atoms.append(environments(skeleton, element_data().electronegativity)[picked])
        shares.append(share)
    return {
        "combination": combination,
        "labels": [its_label for _, its_label in examples],
        "atoms": np.array(atoms, dtype="<f2").tobytes(),
        "shares": np.ravel(shares),
    }


@dataclass
class _Changes:
    """Each method returns a changed copy of the skeleton, and the copy's label."""

    original: Skeleton
    label: str
    random: np.random.Generator

    @cached_property
    def small(self) -> Skeleton:
        return distortions.enlarged(self.original, SMALLEST_CELL)

    @cached_property
    def large(self) -> Skeleton:
        return distortions.enlarged(self.original, SMALLEST_DEFECTIVE_CELL)

    def substituted(self) -> tuple[Skeleton, str]:
        if self.random.random() < 0.3:
            return self.small, self.label
        skeleton = distortions.substituted(self.small, self.random)
        # Of the rules, only ilmenite's asks which cation sits where.
        if self.label == "ilmenite" or self.label not in TYPES:
            renamed = framework_type(skeleton)
            before = self.label if self.label in RULED else framework_type(self.original)
            return skeleton, self.label if renamed == before else renamed
        return skeleton, self.label

    def defective(self) -> tuple[Skeleton, str]:
        """A few vacancies, interstitials or both, which leave the type as it is."""
        skeleton, random = self.large, self.random
        atoms = len(skeleton.positions)
        missing, added = random.integers(1, int(MOST_DEFECTS * atoms) + 1, size=2)
        kind = random.choice(["vacancies", "interstitials", "both"])
        if kind != "vacancies":
            guest = random.choice([*GUESTS, random.choice(skeleton.numbers[skeleton.elements])])
            skeleton = distortions.stuffed(skeleton, added, guest, random)
        if kind != "interstitials":
            skeleton = distortions.without(skeleton, random.choice(atoms, missing, replace=False))
        return distortions.relaxed(skeleton, random), self.label

    def rebuilt(self) -> tuple[Skeleton, str]:
        """A change large enough to alter the type, so the rules label the copy afresh."""
        if self.label not in RULED:
            return self.defective()
        skeleton, random = self.small, self.random
        minor = distortions.minor_elements(skeleton)
        thin, stuff = random.random(2) < 0.5
        if thin and len(minor):
            atoms = np.flatnonzero(skeleton.elements == random.choice(minor))
            lost = random.random(len(atoms)) < random.uniform(0.2, 0.7)
            skeleton = distortions.without(skeleton, atoms[lost])
        if stuff:
            count = int(random.uniform(0.1, 0.35) * len(skeleton.positions))
            skeleton = distortions.stuffed(skeleton, count, LITHIUM, random)
        if skeleton is not self.small:
            renamed = framework_type(skeleton)
            # The rules miss many a framework among defects, so their "other" teaches nothing.
            if renamed != OTHER or self.label == OTHER:
                return skeleton, renamed
        skeleton = distortions.strained(self.small, random.uniform(0, LARGE_STRAIN), random)
        return skeleton, framework_type(skeleton)


def _alike(skeleton: Skeleton, exact: bool) -> np.ndarray:
    """A number for each atom, shared by those of one element that see the same distances.

    After shaking no two are `exact`ly alike, and each element is halved by its nearest distances.
    """
    distances, elements = skeleton.neighbours.distances, skeleton.elements
    if exact:
        return np.unique(distances.sum(axis=1).round(2) + 1e4 * elements, return_inverse=True)[1]
    room = distances[:, :6].sum(axis=1)
    typical = np.bincount(elements, room) / np.maximum(np.bincount(elements), 1)
    return 2 * elements + (room > typical[elements])


def _representatives(
    alike: np.ndarray, random: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """SLOTS atoms, of every kind if they fit, and the share of the crystal that each stands for."""
    shuffled = random.permutation(len(alike))
    _, kind, sizes = np.unique(alike[shuffled], return_inverse=True, return_counts=True)
    by_kind = shuffled[np.argsort(kind, kind="stable")]
    if len(sizes) > SLOTS:
        evenly = (np.arange(SLOTS) + random.random()) * len(alike) / SLOTS
        return by_kind[evenly.astype(int)], np.full(SLOTS, 1 / SLOTS)
    turn, slot_kind = np.divmod(np.arange(SLOTS), len(sizes))
    picked = by_kind[(np.cumsum(sizes) - sizes)[slot_kind] + turn % sizes[slot_kind]]
    return picked, (sizes / np.bincount(slot_kind))[slot_kind] / len(alike)
