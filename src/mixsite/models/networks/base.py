"""What the HDNN and the CGCNN share: targets, validation, error bars and the saved state."""

import hashlib
from math import ceil
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from mixsite.crystal.crystal import Crystal
from mixsite.files import PathLike, digest
from mixsite.lattice.structures import Structures, atom_counts, take
from mixsite.models.base import EnergyModel, State
from mixsite.models.networks.batches import Samples, chunks
from mixsite.models.networks.readout import Readout, calibrate, solve_readout
from mixsite.models.splits import validation_split

if TYPE_CHECKING:
    from mixsite.models.networks.layers import Network

Design = dict[str, Any]
"""The JSON values that fix a network's shape and its input."""

METHOD = 1
"""Raised with any change to the training, so that older checkpoints are not continued."""
UNKNOWN_SPREAD = 0.1
"""eV per atom: a generous guess at how much orderings differ, for data that do not show it."""


class NetworkModel(EnergyModel):
    """A subclass defines `_candidates`, `_samples` and `_network`.

    After fitting, `design_` is the network chosen, `search_` lists all that were tried with their
    validation errors, and `history_` holds the chosen one's after each round (eV per atom).
    """

    checkpoint: PathLike | None
    default_steps: ClassVar[int]
    """How long a run is when the settings give no number of epochs."""

    def _candidates(self, X: Structures) -> list[tuple[Design, Samples]]:
        """The networks worth trying on these structures, each with its input."""
        raise NotImplementedError

    def _samples(self, X: Structures) -> Samples:
        """The input of the chosen network."""
        raise NotImplementedError

    def _network(self, design: Design) -> "Network":
        raise NotImplementedError

    @property
    def _settings(self) -> Any:
        return self.settings or self.settings_type()

    def fit(self, X: Any, y: Any, parent: Crystal | PathLike | None = None) -> Self:
        # The residuals' last bits depend on the node's processor, so they cannot name a checkpoint.
        self._energies_digest = digest(np.asarray(y, dtype=float).tolist())
        return super().fit(X, y, parent)

    def _fit(self, X: Structures, residuals: np.ndarray) -> None:
        settings, sizes = self._settings, atom_counts(X)
        candidates = self._candidates(X)

        from mixsite.models.networks.training import Task, Trial, halve

        per_atom, fractions = residuals / sizes, self._counts(X) / sizes[:, None]
        # If the trend explains everything, nothing is known of how orderings differ.
        informative = per_atom.std() > 1e-9
        self.scale_ = float(per_atom.std()) if informative else UNKNOWN_SPREAD
        # A small set gives more than its share: error bars from two or three errors mean little.
        share = max(settings.validation_share, min(8 / len(X), 0.25))
        training, validation = validation_split(X, residuals + self.trend(X), share, settings.seed)
        if not len(validation):
            validation, informative = training, False
        epochs = ceil(self.default_steps * settings.batch_size / len(training))
        task = Task(
            per_atom / self.scale_,
            self.scale_,
            fractions,
            training,
            validation,
            settings.epochs or int(np.clip(epochs, 20, 300)),
            settings,
        )
        designs = [design for design, _ in candidates]
        trials = [
            Trial(self._network(design), samples, task, path)
            for (design, samples), path in zip(candidates, self._paths(X, designs), strict=True)
        ]
        winner, errors = halve(trials)
        features, rest, readout = trials[winner].finish()
        self.design_, self.network_ = designs[winner], trials[winner].network
        self.history_ = trials[winner].errors
        errors[winner] = min(self.history_)
        self.search_ = [
            {**design, "rounds": len(trial.errors), "error": error}
            for design, trial, error in zip(designs, trials, errors, strict=True)
        ]
        # The validation structures have done their job, and are too dear to leave unused.
        self.readout_ = solve_readout(features, rest, readout.ridge)
        constant, factor = calibrate(readout, self.readout_, features, rest, validation)
        trusted = informative and len(validation) >= 3
        self.noise_ = [constant if trusted else max(constant, 1.0), factor]
        inverse = np.linalg.pinv(fractions, rcond=1e-10)
        self.trend_covariance_ = (inverse @ inverse.T).tolist()

    def summary(self) -> str:
        shape = ", ".join(f"{key} {value}" for key, value in self.design_.items() if key != "acsf")
        return (
            f"Network: {shape}; the best of {len(self.search_)} tried. Validation error "
            f"{1000 * min(self.history_):.3g} meV/atom, after round "
            f"{np.argmin(self.history_) + 1} of {len(self.history_)}."
        )

    def _paths(self, X: Structures, designs: list[Design]) -> list[Path | None]:
        """Checkpoint files, named after all that the training depends on."""
        if self.checkpoint is None:
            return [None] * len(designs)
        structures = hashlib.sha256(atom_counts(X).tobytes())
        for atoms in X:
            for array in (atoms.numbers, atoms.cell.array, atoms.positions.round(8) + 0.0):
                structures.update(array.tobytes())
        run = [METHOD, self._settings.model_dump(), structures.hexdigest(), self._energies_digest]
        return [
            Path(self.checkpoint) / f"{self.name}-{digest([run, design])[:24]}.npz"
            for design in designs
        ]

    def _predict(self, X: Structures, return_std: bool) -> tuple[np.ndarray, np.ndarray | None]:
        sizes, (constant, factor) = atom_counts(X), self.noise_
        means, variances = [], []
        for rows in chunks(sizes, 100_000):
            part = take(X, rows)
            features, outputs = self.network_.describe(self._samples(part))
            fractions = self._counts(part) / sizes[rows, None]
            features = np.hstack([features, fractions])
            means.append(outputs + self.readout_.predict(features))
            leverage = (fractions @ self.trend_covariance_ * fractions).sum(axis=1)
            variances.append(constant * (1 + leverage) + factor * self.readout_.variance(features))
        unit = self.scale_ * sizes
        return unit * np.concatenate(means), unit * np.sqrt(np.concatenate(variances))

    def _state(self) -> State:
        from mixsite.models.networks.layers import read

        state = {
            "design": self.design_,
            "search": self.search_,
            "history": self.history_,
            "scale": self.scale_,
            "noise": self.noise_,
            "trend_covariance": self.trend_covariance_,
        }
        arrays = {f"readout_{name}": np.asarray(part) for name, part in vars(self.readout_).items()}
        for index, weight in enumerate(read(self.network_.stored)):
            arrays[f"weight_{index}"] = weight
        return state, arrays

    def _restore(self, state: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        from mixsite.models.networks.layers import assign

        self.design_, self.search_ = state["design"], state["search"]
        self.history_, self.scale_ = state["history"], state["scale"]
        self.noise_, self.trend_covariance_ = state["noise"], state["trend_covariance"]
        parts: list[Any] = [arrays[f"readout_{name}"][()] for name in Readout.__match_args__]
        self.readout_ = Readout(*parts)
        self.network_ = self._network(self.design_)
        weights = self.network_.stored
        assign(weights, [arrays[f"weight_{index}"] for index in range(len(weights))])
