"""SET's ways from its two models' answers to a track, and the choice among them."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any

import numpy as np
from jaxtyping import Float

from set_jax.methods.chain import Chain
from set_jax.methods.set import merging
from set_jax.methods.set.prompts import Prompts
from set_jax.methods.words import Place, unspelt_locations
from set_jax.procedure import PROPARA, RECIPES, Grid, Procedure, Scheme, Track, mentions

# For five states, `prior` and `post` both hold the log-probability of `outside`.
LogProbs = Float[np.ndarray, "step state"]
KINDS = {PROPARA: ("rules", "crf", "mention"), RECIPES: ("raw", "rules", "crf")}


@dataclass(frozen=True)
class Decoder:
    kind: str
    chain: Chain
    targets: Sequence[str]  # The model's answer for each of the scheme's states.
    implicit_weight: float = 1.0
    explicit_weight: float = 1.0
    scheme: Scheme = PROPARA

    @classmethod
    def calibrated(cls, kind: str, calibration: Mapping[str, Any], prompts: Prompts) -> "Decoder":
        chain = Chain(*map(np.array, calibration["chain"]))
        implicit, explicit = calibration["mention_weights"]
        kind = calibration["best"] if kind == "best" else kind
        return cls(kind, chain, prompts.state_targets, implicit, explicit, prompts.scheme)

    def states(self, log_probs: LogProbs, procedure: Procedure, entity: str) -> list[str]:
        if self.kind in ("raw", "rules"):
            answers = [self.targets[index] for index in log_probs.argmax(-1)]
            if self.scheme == RECIPES:
                return answers
            return merging.koala_rules(merging.unfold_outside(answers))
        if self.kind == "mention":
            explicit = [mentions(step, entity) for step in procedure.steps]
            weights = np.where(explicit, self.explicit_weight, self.implicit_weight)
            log_probs = log_probs * weights[:, None]
        path = self.chain.best_path(log_probs)
        return merging.end_at_first_destroy([self.scheme.states[index] for index in path])

    def asked_steps(self, states: Sequence[str]) -> list[int]:
        """The steps whose places `track` reads."""
        if self.kind == "raw":
            return list(range(len(states) + 1))
        return merging.asked_steps(states, self.scheme)

    def track(self, entity: str, states: Sequence[str], places: Mapping[int, Place]) -> Track:
        if self.scheme == PROPARA:
            return merging.merge(entity, states, places, keep_idle_moves=self.kind == "rules")
        return (merging.unmerged if self.kind == "raw" else merging.carry)(entity, states, places)


def counted(train: Sequence[Grid], scheme: Scheme) -> dict[str, Any]:
    """The calibration that needs no model: the training set's counts, and the paper's choices."""
    sequences = ([*map(scheme.states.index, t.states)] for grid in train for t in grid.tracks)
    return {
        "best": "rules",
        "mention_weights": [0.7, 0.6],
        "chain": [
            scores.tolist() for scores in Chain.from_sequences(sequences, len(scheme.states))
        ],
        "labels": labels(train, scheme),
    }


def labels(train: Sequence[Grid], scheme: Scheme) -> list[str]:
    """The locations that may be answered although the text does not spell them."""
    return unspelt_locations(train) if scheme.exact_locations else []


def search(decoder: Decoder, f1: Callable[[Decoder], float]) -> tuple[Decoder, dict[str, float]]:
    """The first best decoder, holding the first best mention weights, and each kind's score."""
    weighted = (
        replace(
            decoder, kind="mention", implicit_weight=implicit / 10, explicit_weight=explicit / 10
        )
        for implicit, explicit in product(range(11), repeat=2)
    )
    kinds = KINDS[decoder.scheme]
    if "mention" in kinds:
        decoder = max(weighted, key=f1)
    scores = {kind: f1(replace(decoder, kind=kind)) for kind in kinds}
    return replace(decoder, kind=max(scores, key=scores.__getitem__)), scores
