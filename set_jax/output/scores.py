"""Prints a score report, as tables or as JSON."""

import json
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

from set_jax.scoring import changes, document, sentence

_SENTENCE_TITLES = {
    "sentence": "Sentence level (official)",
    "sentence_koala": "Sentence level (KOALA's variant)",
}
_CHANGE_LABELS = {"recipes": "all", "recipes_named": "to a named place"}
_MEASURES = ("precision", "recall", "f1")
_HEADLINES = {"cat1": "Cat-1", "cat2": "Cat-2", "cat3": "Cat-3", "macro": "macro", "micro": "micro"}


def print_scores(report: dict[str, Any], as_json: bool) -> None:
    """Prints what `scoring.report.score` returns. JSON also keeps any keys added to it."""
    print(json.dumps(report, indent=2) if as_json else "\n\n".join(_sections(report)))


def _sections(report: dict[str, Any]) -> Iterator[str]:
    if "seeds" in report:
        yield _seeds_table(report)
        return
    if "document" in report:
        yield _document_table(report["document"], report["intervals"]["document"])
    yield from _step_sections(report, "")
    for part, scores in report.get("by_mention", {}).items():
        yield from _step_sections(scores, f", {part} steps")
    if "against" in report:
        yield _comparison(report["against"], (document if "document" in report else changes).DIGITS)
    yield (
        "In brackets: {level:.0%} intervals from {resamples:,} resamples of the paragraphs "
        "(n = {paragraphs:,}, seed {seed})."
    ).format(**report["bootstrap"])


def _step_sections(report: dict[str, Any], suffix: str) -> Iterator[str]:
    """The metrics that judge each step, and so can be split by mention."""
    if "recipes" in report:
        yield _change_table(f"Location changes{suffix}", report)
    if note := report["notes"].get("recipes"):
        yield f"Note that {note}."
    for key, title in _SENTENCE_TITLES.items():
        if key in report:
            yield _sentence_table(
                title + suffix, report[key], report["questions"][key], report["intervals"][key]
            )
        elif key in report["notes"]:
            yield f"{title}{suffix} is left out, as {report['notes'][key]}."


def _comparison(against: dict[str, Any], digits: int) -> str:
    low, high = against["interval"]
    verdict = "better" if low > 0 else "worse" if high < 0 else "not shown to differ"
    difference = _cell(against["f1"], (low, high), digits).strip()
    return f"F1 minus that of {against['file']}, on the same resamples: {difference}, so {verdict}."


def _seeds_table(report: dict[str, Any]) -> str:
    columns = [("document", key, document.DIGITS) for key in _MEASURES]
    columns += [("recipes", key, changes.DIGITS) for key in _MEASURES]
    columns += [("sentence", key, sentence.DIGITS) for key in _HEADLINES]
    columns = [column for column in columns if column[0] in report]

    def row(label: str, scores: dict[str, Any]) -> list[str]:
        return [label, *(f"{scores[metric][key]:.{digits}f}" for metric, key, digits in columns)]

    summary = [row("mean", report)]
    if report["spread"]:
        summary.append(row("standard deviation", report["spread"]))
    header = ["Seed", *({"f1": "F1", **_HEADLINES}.get(key, key) for _, key, _ in columns)]
    return _table(header, [row(str(seed), own) for seed, own in report["seeds"].items()], summary)


def _change_table(title: str, report: dict[str, Any]) -> str:
    rows = [
        [
            label,
            *(
                _cell(report[key][m], report["intervals"][key][m], changes.DIGITS)
                for m in _MEASURES
            ),
            *map(str, report["counts"][key].values()),
        ]
        for key, label in _CHANGE_LABELS.items()
    ]
    return _table([title, "precision", "recall", "F1", *changes.COUNTS], rows)


def _document_table(scores: dict[str, Any], intervals: dict[str, Any]) -> str:
    def row(label: str, values: dict[str, Any], bounds: dict[str, Any]) -> list[str]:
        return [label, *(_cell(values[key], bounds[key], document.DIGITS) for key in _MEASURES)]

    return _table(
        ["Document level", "precision", "recall", "F1"],
        [row(question, scores[question], intervals[question]) for question in document.QUESTIONS],
        [row("overall", scores, intervals)],
    )


def _sentence_table(
    title: str, scores: dict[str, Any], questions: dict[str, float], intervals: dict[str, Any]
) -> str:
    question_rows = [
        [
            f"{question:<3} {meaning}",
            _cell(questions[question], intervals["questions"][question], sentence.DIGITS),
            *map(str, scores["counts"][question]),
        ]
        for question, meaning in sentence.QUESTIONS.items()
    ]
    headline_rows = [
        [label, _cell(scores[key], intervals[key], sentence.DIGITS)]
        for key, label in _HEADLINES.items()
    ]
    return _table([title, "score", *sentence.OUTCOMES], question_rows, headline_rows)


def _cell(score: float, interval: Sequence[float], digits: int) -> str:
    value, low, high = (f"{number:5.{digits}f}" for number in (score, *interval))
    return f"{value} [{low}, {high}]"


def _table(header: list[str], *groups: list[list[str]]) -> str:
    """Plain text, so that no terminal is too narrow for a digit. A rule precedes each group."""
    rows = [header, *(row for group in groups for row in group)]
    widths = [max(map(len, column)) for column in zip_longest(*rows, fillvalue="")]

    def line(row: list[str]) -> str:
        return "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])])

    lines = [line(header)]
    for group in groups:
        lines += ["-" * len(lines[0]), *map(line, group)]
    return "\n".join(lines)
