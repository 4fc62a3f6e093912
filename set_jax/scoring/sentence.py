"""ProPara's sentence-level metric (Dalvi et al., 2018), and KOALA's variant of it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import product
from typing import Any, NamedTuple

from set_jax.procedure import Row
from set_jax.scoring.annotations import Annotations, events_of
from set_jax.scoring.common import (
    NULL,
    UNK,
    Paragraph,
    Steps,
    evaluator_word,
    every_step,
    f1,
    last_step,
    mean,
    plain_sum,
    ratio,
)
from set_jax.scoring.lexicon import OFFICIAL_ALIASES, resolve
from set_jax.scoring.stemming import stemmed_words

QUESTIONS = {
    "Q1": "is it created",
    "Q2": "creation step",
    "Q3": "created where",
    "Q4": "is it destroyed",
    "Q5": "destruction step",
    "Q6": "destroyed where",
    "Q7": "is it moved",
    "Q8": "move steps",
    "Q9": "moved from",
    "Q10": "moved to",
}
CATEGORIES = {
    "cat1": ("Q1", "Q4", "Q7"),
    "cat2": ("Q2", "Q5", "Q8"),
    "cat3": ("Q3", "Q6", "Q9", "Q10"),
}
MICRO_WEIGHTS = {"cat1": 750, "cat2": 601, "cat3": 823}
DIGITS = 2
OUTCOMES = TP, FP, TN, FN = ("TP", "FP", "TN", "FN")

_WHETHER = {"CREATE": "Q1", "DESTROY": "Q4", "MOVE": "Q7"}
_WHEN = {"CREATE": "Q2", "DESTROY": "Q5"}
_WHERE = {
    "CREATE": {"Q3": "after"},
    "DESTROY": {"Q6": "before"},
    "MOVE": {"Q9": "before", "Q10": "after"},
}
_COLUMNS = {pair: index for index, pair in enumerate(product(QUESTIONS, OUTCOMES))}

_Resolver = Callable[[str], str | None]


class UnreadableError(Exception):
    """Predictions that are valid at document level, but that this evaluator cannot read."""


@dataclass(frozen=True)
class Rules:
    """The points on which the two evaluators differ."""

    labels_from_answers: bool
    fallback_aliases: Mapping[str, str]
    exact_alias_wins: bool
    unknown_is_a_location: bool
    trims_line_ends: bool


OFFICIAL = Rules(
    labels_from_answers=False,
    fallback_aliases=OFFICIAL_ALIASES,
    exact_alias_wins=True,
    unknown_is_a_location=False,
    trims_line_ends=False,
)
KOALA = Rules(
    labels_from_answers=True,
    fallback_aliases={},
    exact_alias_wins=False,
    unknown_is_a_location=True,
    trims_line_ends=True,
)


class _Prediction(NamedTuple):
    """One name's row for each step, and the steps of each kind of event that they imply."""

    rows: dict[int, Row]
    event_steps: dict[str, set[int]]


_NO_PREDICTION = _Prediction({}, {action: set() for action in _WHETHER})


def paragraph_counts(
    annotations: Annotations,
    gold: Paragraph,
    predicted: Paragraph,
    rules: Rules,
    selected: Steps = every_step,
) -> list[int]:
    """One paragraph's TP, FP, TN and FN for each question in turn.

    Labels and predicted events outside the `selected` steps are dropped; the cast stays whole.
    """
    resolver = cache(
        partial(resolve, lexicon=annotations.lexicon, fallbacks=rules.fallback_aliases)
    )
    blocks = annotations.blocks
    if rules.labels_from_answers:
        blocks = [events_of(row for rows in gold.values() for row in rows.values())]
    labels = [list(_labels(block, resolver)) for block in blocks]
    steps = max(last_step(gold), last_step(predicted))
    predictions = {
        participant: _prediction(participant, rows, steps, rules)
        for participant, rows in predicted.items()
    }
    owners = _owners(predicted, resolver, rules)

    counts = [0] * len(_COLUMNS)
    for name in {label.participant for block in labels for label in block}:
        prediction = predictions[owners[name]] if name in owners else _NO_PREDICTION
        in_part = partial(selected, owners.get(name, name))
        events = {kind: set(filter(in_part, at)) for kind, at in prediction.event_steps.items()}
        prediction = prediction._replace(event_steps=events)
        for block in labels:
            own_labels = [each for each in block if each.participant == name and in_part(each.step)]
            for outcome in _outcomes(own_labels, prediction, steps, rules):
                counts[_COLUMNS[outcome]] += 1
    return counts


def counts_by_question(totals: Sequence[float]) -> dict[str, list[float]]:
    starts = range(0, len(totals), len(OUTCOMES))
    return {
        question: list(totals[start : start + len(OUTCOMES)])
        for question, start in zip(QUESTIONS, starts, strict=True)
    }


def scores(totals: Sequence[float]) -> dict[str, Any]:
    """Categories, their averages and `questions`, in percent, from totals of `paragraph_counts`."""
    questions = {}
    for question, (tp, fp, tn, fn) in counts_by_question(totals).items():
        if question == "Q8":
            questions[question] = 100 * f1(ratio(tp, tp + fp), ratio(tp, tp + fn))
        else:
            questions[question] = 100 * ratio(tp + tn, tp + fp + tn + fn)
    categories = {
        category: mean([questions[question] for question in members])
        for category, members in CATEGORIES.items()
    }
    weighted = [MICRO_WEIGHTS[category] * score for category, score in categories.items()]
    return {
        **categories,
        "macro": mean(list(categories.values())),
        "micro": plain_sum(weighted) / sum(MICRO_WEIGHTS.values()),
        "questions": questions,
    }


def _alternatives(text: str) -> list[str]:
    return [part.strip() for part in text.split(";")]


def _labels(block: Iterable[Row], resolver: _Resolver) -> Iterator[Row]:
    """One label for each combination of an event's names and alternative locations."""
    for event in block:
        for name, before, after in product(
            filter(None, map(resolver, _alternatives(event.participant.lower()))),
            map(evaluator_word, _alternatives(event.before)),
            map(evaluator_word, _alternatives(event.after)),
        ):
            yield Row(event.paragraph, event.step, name, event.action, before, after)


def _owners(participants: Iterable[str], resolver: _Resolver, rules: Rules) -> dict[str, str]:
    """Which participant's rows answer for each name. Among equal claims, the later wins."""
    owners, exact_owners = {}, {}
    for participant in participants:
        for alias in _alternatives(participant.lower()):
            if name := resolver(alias):
                owners[name] = participant
                if name == alias and rules.exact_alias_wins:
                    exact_owners[name] = participant
    return owners | exact_owners


def _prediction(participant: str, rows: dict[int, Row], steps: int, rules: Rules) -> _Prediction:
    where = f"{participant!r} in paragraph {next(iter(rows.values())).paragraph}"
    cleaned = {}
    for step in range(1, steps + 1):
        if step not in rows:
            raise UnreadableError(f"{where} has no row for step {step}")
        before, after = rows[step].before.lower(), rows[step].after.lower()
        if rules.trims_line_ends and not (after := after.rstrip()):
            raise UnreadableError(f"{where} has an empty location after step {step}")
        cleaned[step] = rows[step]._replace(
            before=evaluator_word(before), after=evaluator_word(after)
        )
    return _Prediction(cleaned, _event_steps(list(cleaned.values())))


def _event_steps(rows: list[Row]) -> dict[str, set[int]]:
    """Events follow from locations alone, with at most one creation and one destruction."""
    exists_after = [row.step for row in rows if row.after != NULL]
    exists_before = [row.step for row in rows if row.before != NULL]
    return {
        "CREATE": set(exists_after[:1]) if rows[0].before == NULL else set(),
        "DESTROY": set(exists_before[-1:]) if rows[-1].after == NULL else set(),
        "MOVE": {row.step for row in rows if NULL != row.before != row.after != NULL},
    }


def _outcomes(
    labels: list[Row], prediction: _Prediction, steps: int, rules: Rules
) -> Iterator[tuple[str, str]]:
    """Each (question, outcome) that one annotator's labels for one name give rise to."""
    for action, question in _WHETHER.items():
        labelled = any(label.action == action for label in labels)
        yield question, _outcome(labelled, bool(prediction.event_steps[action]))

    if move_steps := {label.step for label in labels if label.action == "MOVE"}:
        for step in range(1, steps + 1):
            yield "Q8", _outcome(step in move_steps, step in prediction.event_steps["MOVE"])

    no_answer = (NULL,) if rules.unknown_is_a_location else (NULL, UNK)
    for label in labels:
        if label.action in _WHEN:
            predicted_steps = prediction.event_steps[label.action]
            outcome = TP if label.step in predicted_steps else FP if predicted_steps else FN
            yield _WHEN[label.action], outcome
        for question, side in _WHERE.get(label.action, {}).items():
            gold = getattr(label, side)
            if gold != UNK or rules.unknown_is_a_location:
                row = prediction.rows.get(label.step)
                place = getattr(row, side) if row else NULL
                yield question, FN if place in no_answer else TP if _matches(place, gold) else FP


def _outcome(labelled: bool, predicted: bool) -> str:
    if predicted:
        return TP if labelled else FP
    return FN if labelled else TN


def _matches(predicted: str, gold: str) -> bool:
    """Whether the predicted words are a run of the gold words, once stemmed."""
    if predicted == gold:
        return True
    words, gold_words = stemmed_words(predicted), stemmed_words(gold)
    runs = (gold_words[start : start + len(words)] for start in range(len(gold_words)))
    return bool(words) and words in runs
