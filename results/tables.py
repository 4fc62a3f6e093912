"""Scores the recorded predictions, and writes the tables of docs/results.md."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from statistics import fmean
from typing import Any

from results import records, rows
from set_jax.data import datasets
from set_jax.scoring import document, report, spread

Scores = dict[str, Any]
Column = Callable[[Scores], str]

_CATS = ("cat1", "cat2", "cat3")
_TABLE = re.compile(r"(<!-- results: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def _figures(metric: str, *keys: str, within: str | None = None) -> Column:
    def column(scores: Scores) -> str:
        own = scores[metric][within] if within else scores[metric]
        return "/".join(_percent(metric, own[key]) for key in keys)

    return column


def _f1(metric: str) -> Column:
    def column(scores: Scores) -> str:
        deviation = scores["spread"] and f" ± {_percent(metric, scores['spread'][metric]['f1'])}"
        bounds = ", ".join(_percent(metric, bound) for bound in scores["interval"])
        return f"**{_percent(metric, scores[metric]['f1'])}**{deviation or ''} [{bounds}]"

    return column


def _percent(metric: str, value: float) -> str:
    return f"{value * (100 if metric == 'document' else 1):.1f}"


def _by_mention(part: str) -> Column:
    return lambda scores: _figures("sentence", *_CATS)(scores[part])


def _runs(scores: Scores) -> str:
    runs = scores["records"]
    minutes = [each.minutes for each in runs if each.minutes is not None]
    time = f"{fmean(minutes):.0f} min on " if minutes else "shipped; scored on "
    return f"{len(runs)}; {time}{', '.join(sorted({each.hardware for each in runs}))}"


_PROPARA = {
    "P/R": _figures("document", "precision", "recall"),
    "F1": _f1("document"),
    "Cat-1/2/3": _figures("sentence", *_CATS),
    "Macro/micro": _figures("sentence", "macro", "micro"),
}
_RUNS = {"Seeds; time of one": _runs}
COLUMNS: dict[str, dict[str, Column]] = {
    "propara": _PROPARA | _RUNS,
    "ien": _PROPARA | _RUNS,
    "ablations": {name: _PROPARA[name] for name in ("F1", "Cat-1/2/3")} | _RUNS,
    "recipes": {"P/R": _figures("recipes", "precision", "recall"), "F1": _f1("recipes")} | _RUNS,
    "mentions": {
        f"{part.title()}: Cat-1/2/3": _by_mention(part) for part in ("explicit", "implicit")
    },
    "questions": {
        f"{question.title()}: P/R/F1": _figures(
            "document", "precision", "recall", "f1", within=question
        )
        for question in document.QUESTIONS
    },
}


def refreshed(page: str) -> str:
    """The page, with each marked table made anew."""
    scores_of.cache_clear()
    return _TABLE.sub(lambda found: found[1] + "".join(_table(found[2])) + found[3], page)


@cache
def scores_of(name: str) -> Scores | None:
    """Means over the seeds, with an interval of the mean F1 over resampled procedures."""
    if not (runs := records.read(name)):
        return None
    row = rows.load()[name]
    dataset = row.experiment().dataset
    gold, answers = datasets.load(dataset, "test"), datasets.answers(dataset, "test")
    by_mention = "mentions" in (*row.tables, *row.published)
    options: dict[str, Any] = {
        "sentence_level": datasets.has_sentence_level(dataset, "test"),
        "texts": {g.procedure.id: g.procedure.steps for g in gold} if by_mention else None,
    }
    predicted = {run.seed: [r for grid in run.grids(gold) for r in grid.rows()] for run in runs}
    reports = {
        seed: report.score(answers, own, seed=None, **options) for seed, own in predicted.items()
    }
    scores = spread.over_seeds(reports) | {"records": runs}
    for part in ("explicit", "implicit") * by_mention:
        scores[part] = spread.over_seeds({s: r["by_mention"][part] for s, r in reports.items()})
    systems = [report.System(1 / len(runs), own) for own in predicted.values()]
    return scores | {"interval": report.weighted_f1(answers, systems)["interval"]}


def _table(name: str) -> Iterator[str]:
    columns = COLUMNS[name]

    def line(cells: Iterable[str]) -> str:
        padded = [*cells, *[""] * len(columns)][: len(columns) + 2]
        return f"| {' | '.join(padded)} |\n"

    yield line(["Model", "Row", *columns]) + "|---" * (len(columns) + 2) + "|\n"
    for row in rows.load().values():
        if name in (*row.tables, *row.published):
            scores = scores_of(row.name)
            cells = [column(scores) for column in columns.values()] if scores else ["not measured"]
            yield line([row.title, f"`{row.name}`", *cells])
            if name in row.published:
                yield line(["", "*published*", *(f"*{x}*" * bool(x) for x in row.published[name])])
