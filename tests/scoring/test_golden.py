"""Cases whose expected values come from the unmodified official evaluators."""

import json

import pytest

from set_jax.data import propara
from set_jax.data.rows import RefusalError, read_rows
from set_jax.scoring.document import document_f1
from set_jax.scoring.report import System, score, weighted_f1

pytestmark = pytest.mark.usefixtures("propara_data")

METRICS = ("document", "sentence", "sentence_koala")


def case_folder(shared, number):
    (folder,) = (shared / "cases").glob(f"{number:02}-*")
    return folder


def read_case(folder, answers):
    gold = propara.answers(answers) if answers in propara.SPLITS else read_rows(folder / answers)
    return gold, read_rows(folder / "predictions.tsv")


@pytest.mark.parametrize("number", range(1, 28))
def test_golden_case(shared, number):
    folder = case_folder(shared, number)
    expected = json.loads((folder / "expected.json").read_text())
    answers = expected.pop("answers")
    if refused := expected.get("refused"):
        with pytest.raises(RefusalError) as caught:
            score(*read_case(folder, answers), sentence_level=False)
        assert caught.value.reason == refused["reason"]
        # The official evaluator crashes on a header and so gives no line; we name line 1.
        assert caught.value.line == (1 if refused["reason"] == "integer" else refused["line"])
        return
    gold, predicted = read_case(folder, answers)
    report = score(gold, predicted, sentence_level=answers == "test")
    assert {key: report[key] for key in METRICS if key in report} == expected
    assert report["notes"].keys() == (
        set(METRICS) - expected.keys() if answers == "test" else set()
    )
    assert round(document_f1(gold, predicted), 3) == expected["document"]["f1"]


def test_a_system_near_73_is_uncertain_by_a_few_points(shared):
    report = score(*read_case(case_folder(shared, 16), "dev"), sentence_level=False)
    low, high = report["intervals"]["document"]["f1"]
    assert low < report["document"]["f1"] < high
    assert (high - low) / 2 == pytest.approx(0.044, abs=0.012)


def test_pairing_separates_only_systems_that_differ(shared):
    gold, prostruct = read_case(case_folder(shared, 1), "test")
    _, proglobal = read_case(case_folder(shared, 2), "test")

    def compare(gold, first, second):
        return weighted_f1(gold, [System(1, first), System(-1, second)])

    assert compare(gold, prostruct, prostruct)["interval"] == [0, 0]
    assert compare(gold, gold, prostruct)["interval"][0] > 0.3
    close = compare(gold, prostruct, proglobal)
    assert close["f1"] == pytest.approx(0.545 - 0.519, abs=0.0011)
    assert close["interval"][0] < 0 < close["interval"][1]
