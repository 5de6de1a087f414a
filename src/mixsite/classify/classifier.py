"""Name structure types with the default network. It runs in NumPy, so it starts at once."""

import json
import os
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from scipy.special import softmax

from mixsite.classify.collection import entries, is_collection
from mixsite.classify.geometry import environments as features
from mixsite.classify.geometry.readings import ranked_readings, skeleton_of
from mixsite.classify.networks.novelty import Familiar
from mixsite.classify.settings import OTHER
from mixsite.crystal.convert import as_crystal
from mixsite.crystal.crystal import Crystal
from mixsite.errors import MixsiteError
from mixsite.files import PathLike, atomic_path, check_stamp, stamp

SHIPPED = Path(__file__).parent / "networks" / "default_network.npz"
KIND, VERSION = "classifier", 2
SURE, SURE_IN_VERSION_1 = 0.99, 0.9
"""An answer of lower probability is marked unsure."""
POOLING_FLOOR = 1e-3


class Classification(NamedTuple):
    file: str
    type: str
    probability: float
    unsure: bool


@dataclass(frozen=True, eq=False)
class Classifier:
    """Two layers on each atom, the mean and root mean square over the atoms, and two layers more.

    The logits are the mean of several such members, which disagree where training taught nothing.
    Standardisation is folded into the first layer, and calibration into the last.
    """

    types: Sequence[str]
    electronegativity: np.ndarray
    """Kept with the weights, so that the features stay those of the training."""
    weights: Sequence[np.ndarray]
    """The kernel and the bias of each layer in turn, with the members along the first axis."""
    familiar: Familiar | None = None
    """What the training data looked like. Files of format version 1 lack it; they read a crystal
    in the plainest way only, as they always did."""

    def logits(self, atoms: np.ndarray, shares: np.ndarray) -> np.ndarray:
        """`atoms` is (..., atoms, features); `shares` (..., atoms) sums to 1 over the atoms."""
        members = zip(*self.weights, strict=True)
        return np.mean([_member_logits(weights, atoms, shares) for weights in members], axis=0)

    def probabilities(self, crystal: Crystal) -> np.ndarray:
        """The crystal's probability of being each of `types`."""
        return self._judge(crystal)[0]

    def name(self, crystal: Crystal) -> Classification:
        """The likeliest type, its probability, and whether there is reason to doubt it."""
        probabilities, doubtful = self._judge(crystal)
        best = int(probabilities.argmax())
        probability = round(float(probabilities[best]), 4)
        unsure = doubtful or probability < (SURE if self.familiar else SURE_IN_VERSION_1)
        return Classification(crystal.source, self.types[best], probability, unsure)

    def _judge(self, crystal: Crystal) -> tuple[np.ndarray, bool]:
        """The probabilities of the best reading that shows a framework, and whether that reading
        is unlike the training data or contradicted by another."""
        skeletons = ranked_readings(crystal) if self.familiar else [skeleton_of(crystal)]
        atoms = [features.environments(one, self.electronegativity) for one in skeletons]
        logits = np.array([self.logits(one, np.full(len(one), 1 / len(one))) for one in atoms])
        odds = softmax(logits, axis=1)
        answers = np.array(self.types)[odds.argmax(axis=1)]
        typed = np.flatnonzero(answers != OTHER)
        best = typed[0] if len(typed) else odds.max(axis=1).argmin()
        # The first reading with this answer sets the type; the clearest one sets the probability.
        if len(typed):
            best = np.where(answers == answers[best], odds.max(axis=1), 0).argmax()
        contradicted = len(set(answers[typed])) > 1
        strange = self.familiar is not None and self.familiar.is_strange(atoms[best])
        return odds[best], contradicted or strange

    def save(self, path: PathLike) -> None:
        extra = self.familiar._asdict() if self.familiar else {}
        version = VERSION if self.familiar else 1
        header = {**stamp(KIND, version), "features": features.VERSION, "types": list(self.types)}
        with atomic_path(path) as scratch, scratch.open("wb") as file:
            np.savez_compressed(
                file,
                *(array.astype(np.float32) for array in self.weights),
                header=json.dumps(header),
                electronegativity=self.electronegativity,
                **extra,
            )

    @classmethod
    def load(cls, path: PathLike = SHIPPED) -> "Classifier":
        try:
            with np.load(path) as stored:
                header = json.loads(str(stored["header"]))
                weights = [stored[f"arr_{index}"] for index in range(8)]
                electronegativity = stored["electronegativity"]
                familiar = None
                if header["version"] == VERSION:
                    familiar = Familiar(*(stored[name] for name in Familiar._fields))
        except (OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile) as error:
            raise MixsiteError(
                f"{path}: not a readable classifier. Name the network.npz that the workflow's "
                "classification branch wrote."
            ) from error
        check_stamp(header, KIND, VERSION, path)
        if header["features"] != features.VERSION:
            raise MixsiteError(f"{path}: trained on another release's features. Train it again.")
        return cls(header["types"], electronegativity, weights, familiar)


def _member_logits(
    weights: Sequence[np.ndarray], atoms: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    def layer(index: int, inputs: np.ndarray) -> np.ndarray:
        x = inputs @ weights[2 * index] + weights[2 * index + 1]
        return x * (1 + np.tanh(x / 2)) / 2  # SiLU, in a form that cannot overflow

    hidden = layer(1, layer(0, atoms))
    mean, mean_square = (np.einsum("...a,...ah->...h", shares, h) for h in (hidden, hidden**2))
    pooled = np.concatenate([mean, np.sqrt(mean_square + POOLING_FLOOR)], axis=-1)
    return layer(2, pooled) @ weights[6] + weights[7]


def classify(
    structures: Any,
    *,
    model: PathLike | None = None,
    on_error: Callable[[MixsiteError], None] | None = None,
) -> list[Classification]:
    """The structure type of each CIF, ASE or pymatgen structure, or CIF in a folder or archive.

    `structures` is one of these or a sequence of them. An unreadable one raises MixsiteError,
    unless `on_error` is given: then it is passed the error, and the rest go on.
    """
    classifier = Classifier.load(SHIPPED if model is None else model)
    # ASE and pymatgen structures can be iterated too, over their atoms.
    single = isinstance(structures, str) or not isinstance(structures, Iterable)
    if single or hasattr(structures, "cell") or hasattr(structures, "lattice"):
        structures = [structures]
    results = []
    for structure in structures:
        for outcome in _outcomes(classifier, structure):
            if isinstance(outcome, Classification):
                results.append(outcome)
            elif on_error is None:
                raise outcome
            else:
                on_error(outcome)
    return results


def _outcomes(classifier: Classifier, structure: Any) -> Iterator[Classification | MixsiteError]:
    try:
        if not isinstance(structure, str | os.PathLike):
            yield classifier.name(as_crystal(structure, audit=False, tolerance=None))
        elif is_collection(Path(structure)):
            for entry in entries(structure):
                yield entry._replace(name=str(Path(structure, entry.name))).attempt(classifier.name)
        else:
            named = classifier.name(as_crystal(structure, audit=False, tolerance=None))
            yield named._replace(file=os.fspath(structure))
    except MixsiteError as error:
        yield error
