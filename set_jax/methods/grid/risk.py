"""Minimum-risk decoding: the tracks with the best expected score, by their scheme's metric."""

from collections import Counter
from collections.abc import Sequence
from functools import cache
from itertools import pairwise

import numpy as np

from set_jax.methods.chain import UNSEEN
from set_jax.methods.grid.decoding import Lattice
from set_jax.methods.grid.places import NO_PLACE
from set_jax.procedure import ABSENT, PROPARA, Row
from set_jax.scoring.document import precision_and_recall
from set_jax.scoring.summary import summarise

Path = tuple[int, ...]
SAMPLES = 64
ALTERNATIVES = 6  # State sequences that are tried for each entity.
SWEEPS = 2
RECALL_WEIGHT = 0.5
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


def least_risk_paths(lattices: Sequence[Lattice]) -> list[Path]:
    """Samples grids as stand-ins for the gold one, then improves one entity at a time on them."""
    random = np.random.default_rng(0)
    samples = [each.chain.sample(each.emissions, SAMPLES, random) for each in lattices]

    @cache
    def rows(entity: int, path: Path) -> dict[int, Row]:
        lattice = lattices[entity]
        places = [ABSENT if p == NO_PLACE else str(p) for p in lattice.places[list(path)]]
        actions = [PROPARA.action(PROPARA.states[s]) for s in lattice.states[list(path[1:])]]
        changes = enumerate(zip(actions, pairwise(places), strict=True), 1)
        return {step: Row("", step, "", action, *move) for step, (action, move) in changes}

    @cache
    def answers(paths: tuple[Path, ...]) -> list[tuple]:
        paragraph = {str(entity): rows(entity, path) for entity, path in enumerate(paths)}
        return [tuple(answer) for answer in summarise(paragraph)]

    grids = zip(*(map(tuple, paths.tolist()) for paths in samples), strict=True)
    likely: list[Counter[tuple]] = [
        Counter(question) for question in zip(*map(answers, grids), strict=True)
    ]

    @cache
    def expected(question: int, answer: tuple) -> float:
        scores = [precision_and_recall(gold, answer) for gold in likely[question]]
        return float(
            np.array([*likely[question].values()]) @ scores @ [1 - RECALL_WEIGHT, RECALL_WEIGHT]
        )

    def gain(paths: tuple[Path, ...]) -> float:
        return sum(expected(*each) for each in enumerate(answers(paths)))

    options = [_alternatives(*each) for each in zip(lattices, samples, strict=True)]
    best = tuple(paths[0] for paths in options)
    for entity in list(range(len(lattices))) * SWEEPS:
        best = max(
            ((*best[:entity], path, *best[entity + 1 :]) for path in options[entity]), key=gain
        )
    return list(best)


def _alternatives(lattice: Lattice, samples: np.ndarray) -> list[Path]:
    common = Counter(map(tuple, lattice.states[samples].tolist())).most_common(ALTERNATIVES)
    return [tuple(lattice.best_path(states)) for states, _ in common]
