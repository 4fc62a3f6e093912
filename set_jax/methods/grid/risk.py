"""Minimum-risk decoding: the tracks with the best expected score, by their scheme's metric."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from set_jax.methods.chain import UNSEEN
from set_jax.methods.grid.decoding import Lattice
from set_jax.methods.grid.places import NO_PLACE
from set_jax.procedure import PROPARA
from set_jax.scoring.common import NULL
from set_jax.scoring.summary import History, of_histories

Path = tuple[int, ...]
Answer = tuple[Any, ...]  # The items of one of a summary's lists.
SAMPLES = 64
ALTERNATIVES = 6  # State sequences that are tried for each entity.
SWEEPS = 2
# A change adds to the expected F1 if its probability is above half that F1.
CHANGE_THRESHOLD = 1 / 3
TIE_WEIGHT = 1e-6


def likely_changes(lattice: Lattice) -> list[int]:
    """For Recipes: the path whose changes' probabilities most exceed the threshold, in sum."""
    posteriors = lattice.chain.posteriors(lattice.emissions)
    arrives = lattice.cells.arrivals[lattice.states]
    same_change = (lattice.places[:, None] == lattice.places) & arrives[:, None]
    gains = arrives * (posteriors @ same_change - CHANGE_THRESHOLD)
    gains[0, ~lattice.cells.starts[lattice.states]] = UNSEEN
    # The likelihood settles what the metric does not see.
    return lattice.chain.best_path(gains + TIE_WEIGHT * lattice.emissions)


class Expectation:
    """An answer's mean precision and recall against many gold answers to a question, at once."""

    def __init__(self, golds: Sequence[Answer]) -> None:
        counts = Counter(golds)
        items = list(dict.fromkeys(item for gold in counts for item in gold))
        self._shares = np.array([*counts.values()]) / len(golds)
        self._holds = np.array([[item in own for item in items] for own in map(set, counts)])
        self._sizes = self._holds.sum(1)

        @cache
        def matches(item: Any) -> tuple[np.ndarray, np.ndarray]:
            """Its similarity to each item, and the greatest within each gold."""
            alike = np.array([item.similarity(other) for other in items])
            return alike, (alike * self._holds).max(1, initial=0)

        self._matches = matches
        self._known: dict[Answer, float] = {}

    def of(self, answer: Answer) -> float:
        if answer not in self._known:
            self._known[answer] = self._shares @ np.add(*self._precision_and_recall(answer)) / 2
        return self._known[answer]

    def _precision_and_recall(self, answer: Answer) -> tuple[np.ndarray | float, np.ndarray]:
        """For each gold, what `scoring.document.precision_and_recall` gives."""
        if not answer:
            return 1.0, self._sizes == 0
        alike, best = map(np.array, zip(*map(self._matches, answer), strict=True))
        precision = best.mean(0)
        recall = self._holds @ alike.max(0) / self._sizes.clip(1) + (self._sizes == 0)
        return precision, np.where(self._sizes == len(answer), precision, recall)


def least_risk_paths(lattices: Sequence[Lattice]) -> list[Path]:
    """Samples grids as stand-ins for the gold one, then improves one entity at a time on them."""
    random = np.random.default_rng(0)
    samples = [each.chain.sample(each.emissions, SAMPLES, random) for each in lattices]
    words = list(map(_scorers_words, lattices))

    @cache
    def history(entity: int, path: Path) -> History:
        actions, places = words[entity]
        return History(str(entity), [actions[n] for n in path[1:]], [places[n] for n in path])

    @cache
    def answers(paths: tuple[Path, ...]) -> list[Answer]:
        histories = [history(entity, path) for entity, path in enumerate(paths)]
        return [tuple(answer) for answer in of_histories(histories, len(paths[0]) - 1)]

    grids = zip(*(map(tuple, paths.tolist()) for paths in samples), strict=True)
    questions = [Expectation(sampled) for sampled in zip(*map(answers, grids), strict=True)]

    def gain(paths: tuple[Path, ...]) -> float:
        return sum(each.of(answer) for each, answer in zip(questions, answers(paths), strict=True))

    options = [_alternatives(*each) for each in zip(lattices, samples, strict=True)]
    best = tuple(paths[0] for paths in options)
    for entity in list(range(len(lattices))) * SWEEPS:
        best = max(
            ((*best[:entity], path, *best[entity + 1 :]) for path in options[entity]), key=gain
        )
    return list(best)


def _scorers_words(lattice: Lattice) -> tuple[list[str], list[str]]:
    """Each node's action and place."""
    actions = [PROPARA.action(PROPARA.states[state]) for state in lattice.states.tolist()]
    return actions, [NULL if place == NO_PLACE else str(place) for place in lattice.places.tolist()]


def _alternatives(lattice: Lattice, samples: np.ndarray) -> list[Path]:
    common = Counter(map(tuple, lattice.states[samples].tolist())).most_common(ALTERNATIVES)
    return [tuple(lattice.best_path(states)) for states, _ in common]
