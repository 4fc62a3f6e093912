import json
import os
import re
import subprocess
import sys

import pytest

from set_jax.output.scores import print_scores
from set_jax.scoring import bootstrap
from set_jax.scoring.report import System, score, weighted_f1


@pytest.fixture
def half_right(rows_of):
    """Gold and predicted rows of 20 paragraphs, with a move missed in every other one."""
    gold, predicted = [], []
    for number in range(20):
        gold += rows_of({"water": "sky soil"}, str(number))
        predicted += rows_of({"water": "sky soil" if number % 2 else "sky sky"}, str(number))
    return gold, predicted


def test_the_interval_of_a_proportion_is_binomial(half_right):
    report = score(*half_right, sentence_level=False)
    assert report["document"]["moves"]["recall"] == 0.5
    # 20 fair coins fall between 6 and 14 heads 95.9% of the time.
    low, high = report["intervals"]["document"]["moves"]["recall"]
    assert (low, high) == pytest.approx((0.3, 0.7), abs=0.051)
    assert report["intervals"]["document"]["precision"] == [1, 1]


def test_intervals_depend_on_the_seed_alone():
    def interval(seed):
        values = [[number**0.5] for number in range(30)]
        return bootstrap.intervals(values, lambda totals: {"total": totals[0]}, seed)

    assert interval(0) == interval(0) != interval(1)


def test_paired_comparison(half_right):
    gold, predicted = half_right

    def compare(gold, first, second):
        return weighted_f1(gold, [System(1, first), System(-1, second)])

    same = compare(gold, predicted, predicted)
    assert (same["f1"], same["interval"]) == (0, [0, 0])
    better, worse = compare(gold, gold, predicted), compare(gold, predicted, gold)
    assert better["f1"] == -worse["f1"] == 0.067  # 1 - 2 * 0.875 / 1.875
    assert 0 < better["interval"][0] == -worse["interval"][1]


def test_a_mean_of_equal_systems_has_their_interval(half_right):
    gold, predicted = half_right
    alone = score(gold, predicted, sentence_level=False)
    mean = weighted_f1(gold, [System(0.5, predicted)] * 2)
    assert mean == {"f1": alone["document"]["f1"], "interval": alone["intervals"]["document"]["f1"]}


def test_json_is_the_whole_report(annotated_gold, capsys):
    report = score(annotated_gold, annotated_gold, sentence_level=True)
    print_scores(report, as_json=True)
    assert json.loads(capsys.readouterr().out) == report


def test_no_score_is_printed_without_an_interval(annotated_gold, capsys):
    print_scores(score(annotated_gold, annotated_gold, sentence_level=True), as_json=False)
    text = capsys.readouterr().out
    rest, scores = re.subn(r"\d+\.\d+ \[ ?\d+\.\d+, +\d+\.\d+\]", "", text)
    assert scores == 5 * 3 + 2 * (10 + 5)
    assert not re.search(r"\d\.\d", rest)
    assert re.search(r"^overall( +1\.000 \[1\.000, 1\.000\]){3}$", text, re.MULTILINE)


def test_tables_say_why_a_metric_is_left_out(annotated_gold, capsys):
    print_scores(score(annotated_gold, annotated_gold[1:], sentence_level=True), as_json=False)
    assert capsys.readouterr().out.count("has no row for step 1") == 2


SCRIPT = """
import sys
from set_jax.data.rows import read_rows
from set_jax.output.scores import print_scores
from set_jax.scoring.report import score
print_scores(score(*map(read_rows, sys.argv[1:]), sentence_level=True), as_json=True)
assert not {"jax", "nltk", "scipy"} & sys.modules.keys()
"""


def test_scoring_is_light_and_ignores_the_hash_seed(annotated_gold, rows_of, tmp_path):
    predicted = rows_of({"seeds": "? soils soils -", "plant": "- - - pot"})
    paths = [tmp_path / "gold.tsv", tmp_path / "predicted.tsv"]
    for path, rows in zip(paths, (annotated_gold, predicted), strict=True):
        path.write_text("".join("\t".join(map(str, row)) + "\n" for row in rows))
    first, second = (
        subprocess.check_output(
            [sys.executable, "-c", SCRIPT, *paths], env={**os.environ, "PYTHONHASHSEED": seed}
        )
        for seed in "01"
    )
    assert first == second
    assert json.loads(first) == score(annotated_gold, predicted, sentence_level=True)
