"""What SeqIO's evaluator reports for SET's tasks. Answers carry ids, so grids can be built."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, TypedDict

import msgspec
import numpy as np

from set_jax.methods.set import written
from set_jax.methods.set.prompts import Prompts
from set_jax.procedure import PROPARA, Grid
from set_jax.scoring.report import headline_f1

ID = "id_pretokenized"  # infer.py writes out only the fields with this ending.


class Answer(TypedDict):
    id: str
    split: str
    text: str


def with_id(text: str, example: Any = None, is_target: bool = False) -> Answer:
    return {"id": example[ID].decode(), "split": example["split"].decode(), "text": text}


def scores(
    gold: Sequence[Grid],
    targets: Sequence[Answer],
    predictions: Sequence[Answer],
) -> dict[str, float]:
    """In percent. Where a task asks only for states or only for locations, the rest are gold."""
    answers, right = _by_question(predictions), _by_question(targets)
    kinds = sorted({question.kind for question in answers})
    result: dict[str, Any] = {
        f"{kind}_accuracy": np.mean([answers[q] == right[q] for q in answers if q.kind == kind])
        for kind in kinds
    }
    scheme, counts = gold[0].scheme, Counter((q.procedure, q.digest) for q in answers)
    wording: Any = "process" if next(iter(answers)).step is None else "paper"
    prompts = Prompts(wording, written.num_states(written.Answers(right), scheme), scheme)
    whole, merged = [], written.Answers()
    for grid in gold:
        every = (pair for kind in written.KINDS for pair in written.questions(grid, prompts, kind))
        own = {question: text.target for question, text in every}
        asked = sum(question.kind in kinds for question in own)
        if counts[grid.procedure.id, written.digest(grid.procedure)] == asked:
            whole.append(grid)  # An evaluator may be told to stop after some examples.
            merged.texts |= {question: answers.get(question, own[question]) for question in own}
    if whole:
        procedures = [grid.procedure for grid in whole]
        grids = written.grids(procedures, merged, scheme, "rules")
        name = "document_f1" if scheme == PROPARA else "change_f1"
        given = {"state": "_with_gold_locations", "location": "_with_gold_states"}
        result[name + (given[kinds[0]] if len(kinds) == 1 else "")] = headline_f1(whole, grids)
    return {name: 100 * float(value) for name, value in result.items()}


def _by_question(answers: Sequence[Answer]) -> dict[written.Question, str]:
    return {msgspec.json.decode(a["id"], type=written.Question): a["text"] for a in answers}
