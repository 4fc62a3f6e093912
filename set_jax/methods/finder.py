"""Finds the entities of a procedure that lists none: a linear head on a model's own encoder."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float

from set_jax.methods.base import Method, Weights
from set_jax.methods.encoding import token_outputs
from set_jax.methods.words import Stems, location_stems, procedure_words, runs
from set_jax.procedure import MAX_ENTITIES, Grid, Procedure, aliases
from set_jax.scoring.common import f1

MAX_WORDS = 3
MAX_CHARACTERS = 60
MAX_USES = 4  # Runs that occur more often than this are all alike.
MOST_PROCEDURES = 500  # To fit the head on.
PENALTY = 30.0  # On the squares of the weights.
THRESHOLDS = np.linspace(0.1, 0.7, 13)

Features = Float[np.ndarray, "word width"]


class Candidates:
    """A procedure's distinct runs of words. Each scores the mean over its occurrences."""

    def __init__(self, procedure: Procedure) -> None:
        self.procedure, self.words = procedure, procedure_words(procedure.steps)
        self.occurrences: dict[Stems, list[tuple[int, int]]] = defaultdict(list)
        for key, first, last in runs(self.words, MAX_WORDS):
            self.occurrences[key].append((first, last))
        own = self.occurrences.values()
        self.uses = np.array([len(each) for each in own], int)
        self.edges = np.array([pair for each in own for pair in each], int).reshape(-1, 2)
        self.kinds = (self.uses.clip(max=MAX_USES) - 1) * MAX_WORDS
        self.kinds += np.array([len(key) - 1 for key in self.occurrences], int)

    def logits(self, edge_scores: Float[np.ndarray, "word 2"], biases: np.ndarray) -> np.ndarray:
        owners = np.repeat(np.arange(len(self.uses)), self.uses)
        sums = np.bincount(owners, edge_scores[self.edges, [0, 1]].sum(1), len(self.uses))
        return sums / self.uses + biases[self.kinds]

    def choose(self, logits: np.ndarray, threshold: float) -> list[str]:
        """In the order of the text: at least one, and none that occurs only within better ones."""
        everywhere, taken = list(self.occurrences.values()), set[int]()
        chosen: list[tuple[int, int]] = []
        for index in np.argsort(-logits, kind="stable"):
            name = self._text(*everywhere[index][0])
            if len(name) > MAX_CHARACTERS or not any(map(str.isalpha, name)):
                continue
            too_weak = logits[index] < np.log(threshold / (1 - threshold))
            if (chosen and too_weak) or len(chosen) == MAX_ENTITIES:
                break
            if free := [(a, b) for a, b in everywhere[index] if taken.isdisjoint(range(a, b + 1))]:
                taken.update(word for first, last in free for word in range(first, last + 1))
                chosen.append(free[0])
        return [self._text(first, last) for first, last in sorted(chosen)]

    def _text(self, first: int, last: int) -> str:
        step, start, _ = self.words[first].span
        text = self.procedure.steps[step - 1][start : self.words[last].span.end]
        return " ".join(text.replace(";", " ").split())


class Finder(NamedTuple):
    """Scores a run by its first word, its last word, its length and how often it occurs."""

    kernel: Float[np.ndarray, "width 2"]
    biases: Float[np.ndarray, " kind"]
    threshold: float

    @classmethod
    def stored(cls, values: dict[str, Any]) -> "Finder":
        return cls(np.array(values["kernel"]).T, np.array(values["biases"]), values["threshold"])

    def find(
        self, method: Method, weights: Weights, procedures: Sequence[Procedure]
    ) -> list[list[str]]:
        every = [Candidates(procedure) for procedure in procedures]
        scores = _project(method, weights, every, self.kernel.astype(np.float32))
        return [
            own.choose(own.logits(edges, self.biases), self.threshold)
            for own, edges in zip(every, scores, strict=True)
        ]


def fit(
    method: Method, weights: Weights, train: Sequence[Grid], dev: Sequence[Grid]
) -> dict[str, Any]:
    """What `Finder.stored` reads, with the precision and recall at the best threshold on dev."""
    grids = [*train[:MOST_PROCEDURES], *dev]
    every = [Candidates(grid.procedure) for grid in grids]
    features = _project(method, weights, every, None)
    count = len(grids) - len(dev)
    kernel, biases = _regress(every[:count], features[:count])
    held = [
        (own, own.logits(words @ kernel, biases))
        for own, words in zip(every[count:], features[count:], strict=True)
    ]

    def measured(threshold: float) -> tuple[float, float]:
        found = [(own.procedure, own.choose(logits, threshold)) for own, logits in held]
        return precision_and_recall(found)

    threshold = max(THRESHOLDS.round(2).tolist(), key=lambda each: f1(*measured(each)))
    return {
        "threshold": threshold,
        **dict(zip(("dev_precision", "dev_recall"), measured(threshold), strict=True)),
        "biases": biases.round(5).tolist(),
        "kernel": kernel.T.round(5).tolist(),
    }


def precision_and_recall(found: Sequence[tuple[Procedure, Sequence[str]]]) -> tuple[float, float]:
    """A name is right if it is one of an entity's aliases, but for inflection and case."""
    right = recalled = names = entities = 0
    for procedure, own in found:
        keys, gold = [location_stems(name) for name in own], _gold(procedure)
        right += sum(any(key in entity for entity in gold) for key in keys)
        recalled += sum(not entity.isdisjoint(keys) for entity in gold)
        names, entities = names + len(keys), entities + len(gold)
    return right / max(names, 1), recalled / max(entities, 1)


def _gold(procedure: Procedure) -> list[set[Stems]]:
    return [set(map(location_stems, aliases(entity))) for entity in procedure.entities]


def _regress(every: Sequence[Candidates], features: Sequence[Features]) -> tuple[np.ndarray, ...]:
    """Logistic regression. Returns the kernel and the biases."""
    from scipy.optimize import minimize
    from scipy.special import expit

    words = np.concatenate(features)
    mean, spread = words.mean(0), words.std(0) + 1e-3
    words = (words - mean) / spread
    offsets = accumulate(map(len, features), initial=0)
    edges = np.concatenate([own.edges + at for own, at in zip(every, offsets, strict=False)])
    uses, kinds = (np.concatenate([getattr(own, n) for own in every]) for n in ("uses", "kinds"))
    owners = np.repeat(np.arange(len(uses)), uses)
    names = [set[Stems]().union(*_gold(own.procedure)) for own in every]
    labels = np.array(
        [k in n for own, n in zip(every, names, strict=True) for k in own.occurrences]
    )
    kind_count = MAX_USES * MAX_WORDS

    def loss_and_gradient(values: np.ndarray) -> tuple[float, np.ndarray]:
        biases, kernel = values[:kind_count], values[kind_count:].reshape(-1, 2)
        scores = (words @ kernel.astype(np.float32))[edges, [0, 1]].sum(1)
        logits = np.bincount(owners, scores, len(uses)) / uses + biases[kinds]
        errors = expit(logits) - labels
        by_word = [np.bincount(side, (errors / uses)[owners], len(words)) for side in edges.T]
        to_kernel = (np.array(by_word, np.float32) @ words).T + 2 * PENALTY * kernel
        loss = np.logaddexp(0, logits).sum() - logits @ labels + PENALTY * np.square(kernel).sum()
        return loss, np.append(np.bincount(kinds, errors, kind_count), to_kernel)

    start = np.append(np.full(kind_count, -4.0), np.zeros(2 * words.shape[1]))
    values = minimize(loss_and_gradient, start, jac=True, method="L-BFGS-B", tol=1e-6).x
    kernel = values[kind_count:].reshape(-1, 2) / spread[:, None]
    return kernel, values[:kind_count] - (mean @ kernel).sum()


def _project(
    method: Method, weights: Weights, every: Sequence[Candidates], kernel: np.ndarray | None
) -> list[Features]:
    """The encoder's output at each word's last token, times the kernel."""
    params, texts = next(iter(weights.values())), [own.words for own in every]
    outputs = token_outputs(method, params, texts, kernel)
    return [np.array([tokens[-1] for tokens in words]) for words in outputs]
