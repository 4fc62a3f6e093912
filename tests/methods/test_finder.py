import numpy as np
import pytest

from set_jax import Procedure
from set_jax.methods import finder
from set_jax.methods.finder import Candidates

TEA = Procedure("1", ("Open the Tea bag.", "The tea cools; tea bags dry."))


def choose(threshold=0.5, **logits):
    candidates = Candidates(TEA)
    scores = [logits.get("_".join(key), -9.0) for key in candidates.occurrences]
    return candidates.choose(np.array(scores), threshold)


def test_names_come_in_the_texts_order_and_spelling():
    assert choose(cool=3, tea_bag=2, open=-1) == ["Tea bag", "cools"]
    assert choose(0.2, cool=3, tea_bag=2, open=-1) == ["Open", "Tea bag", "cools"]


def test_a_name_must_also_occur_outside_better_ones():
    assert choose(tea_bag=3, bag=2, tea=1) == ["Tea bag", "tea"]


def test_the_best_name_is_kept_however_weak():
    assert choose(bag=-5) == ["bag"]


def test_neither_a_number_nor_an_endless_word_is_a_name():
    candidates = Candidates(Procedure("1", ("1 2 3", "b" * 3000, "Salt")))
    assert candidates.choose(np.ones(len(candidates.uses)), 0.5) == ["Salt"]


def test_a_run_scores_the_mean_of_its_occurrences():
    candidates = Candidates(TEA)
    edges = np.arange(len(candidates.words))[:, None] * [1.0, 100.0]
    logits = dict(zip(candidates.occurrences, candidates.logits(edges, np.arange(12)), strict=True))
    assert logits["tea", "bag"] == (2 + 300 + 9 + 1000) / 2 + 4  # Two words, used twice.


def test_precision_and_recall_count_aliases_and_inflections():
    gold = Procedure("1", TEA.steps, ("tea bag; sachet", "water", "steam", "cup"))
    found = [(gold, ["Tea bags", "sachet", "waters", "bin"])]
    assert finder.precision_and_recall(found) == (0.75, 0.5)


def test_the_regression_equals_one_on_explicit_features(monkeypatch):
    from scipy.optimize import minimize

    monkeypatch.setattr(finder, "PENALTY", 0.0)
    random, names = np.random.default_rng(0), np.array(list("bcdfghjklm"))
    procedures = [
        Procedure("1", tuple(random.choice(names, 8)), tuple(random.choice(names, 4, False)))
        for _ in range(20)
    ]
    every = [Candidates(each) for each in procedures]
    features = [random.normal(3, 2, (8, 2)).astype(np.float32) for _ in every]
    kernel, biases = finder._regress(every, features)
    logits = np.concatenate(
        [c.logits(f @ kernel, biases) for c, f in zip(every, features, strict=True)]
    )
    rows, labels = [], []
    for procedure, own in zip(procedures, features, strict=True):
        for name in dict.fromkeys(procedure.steps):
            uses = np.array(procedure.steps) == name
            rows.append([*own[uses].mean(0), *(np.arange(1, 5) == min(uses.sum(), 4))])
            labels.append(name in procedure.entities)

    def loss(scores):
        return np.logaddexp(0, scores).sum() - scores @ labels

    best = minimize(lambda weights: loss(np.array(rows) @ weights), np.zeros(6)).fun
    assert loss(logits) == pytest.approx(best, abs=0.02)
