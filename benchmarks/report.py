"""Turns the contestants' results into ratios and checks, and those into Markdown."""

import re
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import msgspec
import numpy as np

from benchmarks import timing
from benchmarks.contestants import COMPARED
from benchmarks.plan import OURS, SAME_QUESTIONS, SHIPPED_GRIDS, Result, Work
from results.markdown import table
from results.rows import load as load_rows
from set_jax import experiment as experiments

FAILED = "failed"
# Each ratio's job of ours, and the peers' job.
RATIOS = {job: (job, theirs) for job, theirs in COMPARED.items()}
RATIOS[SAME_QUESTIONS] = "set_infer", SAME_QUESTIONS
MOST_DISTANCE = 0.1  # Mean total variation between two sides' state probabilities.
_ORDER = (
    *("set_train", "set_infer", SAME_QUESTIONS, "grid_train", "grid_infer"),
    *("large_batch_train", "grid_run"),
)


def summarise(
    work: Work, results: Sequence[Result], matrix_rate: float | None, missing: Mapping[str, str]
) -> dict[str, Any]:
    results = sorted(results, key=lambda result: _ORDER.index(result.job))
    ours = {result.job: result for result in results if result.contestant == OURS}
    peers = [result for result in results if result.contestant != OURS]
    ratios: dict[str, float | None] = {job: None for job in _ORDER if job in RATIOS}
    fastest = {}
    for name, (own, theirs) in RATIOS.items():
        rivals = [result for result in peers if result.job == theirs]
        if rivals and own in ours:
            best = max(rivals, key=lambda result: result.procedures_per_second)
            ratios[name] = ours[own].procedures_per_second / best.procedures_per_second
            fastest[name] = best.contestant
    asked = [each for each in work.questions["location"] if each.needed]
    return {
        "device": work.device,
        "size": work.size,
        "options": msgspec.to_builtins(work.options),
        "matrix_flops": matrix_rate,
        "questions": {
            **{part: len(questions) for part, questions in work.questions.items()},
            "location_asked": len(asked),
            "steps_of_an_answer": fmean([each.answer_length for each in asked] or [0]),
        },
        "ratios": ratios,
        "fastest_peers": fastest,
        "two_methods": two_methods(work.size),
        "results": [_row(result, matrix_rate) for result in results],
        "agreement": {
            peer.contestant: agreement(ours["set_infer"], peer, bool(work.options.model))
            for peer in peers
            if peer.states and "set_infer" in ours
        },
        "missing": dict(missing),
    }


def agreement(ours: Result, peer: Result, trained: bool) -> dict[str, Any]:
    """We answer with words of the text, which a peer does only once the model is trained."""
    own, other = (
        _probabilities([side.states[key] for key in peer.states]) for side in (ours, peer)
    )
    distances = abs(own - other).sum(1) / 2
    same_places = [
        _bare(peer.places[key]) == _bare(place) for key, place in ours.places.items() if trained
    ]
    return {
        "same_state": float(np.mean(own.argmax(1) == other.argmax(1))),
        "mean_distance": float(distances.mean()),
        "most_distance": float(distances.max()),
        "same_place": fmean(same_places) if same_places else None,
        "agrees": bool(distances.mean() <= MOST_DISTANCE),
    }


def two_methods(size: str) -> dict[str, Any]:
    """What stands beside the grid ratios: the scores of docs/results.md."""
    shipped, paper = SHIPPED_GRIDS.get(size), load_rows().get(f"propara_{size}")
    page = (timing.ROOT / "docs/results.md").read_text("utf-8")
    own = re.search(rf"\| `{shipped}` \|[^*\n]*\*\*([\d.]+)", page)
    published = paper and paper.published.get("propara")
    return {
        "ratios": ["grid_train", "grid_infer"],
        "grid": {
            "test_f1": float(own[1]) if own else None,
            "epochs": experiments.load([f"propara_grid_{size}.gin"]).epochs,
            "source": shipped and f"measured by us on `{shipped}`, which trains only adapters",
        },
        "set": {
            "test_f1": float(published[1]) if published else None,
            "epochs": experiments.load([f"propara_{size}.gin"]).epochs,
            "source": "published" if published else None,
        },
    }


def faults(summary: Mapping[str, Any]) -> list[str]:
    failed = [f"{name} failed" for name, why in summary["missing"].items() if why == FAILED]
    apart = [name for name, each in summary["agreement"].items() if not each["agrees"]]
    return failed + [f"{name} does not agree with {OURS}" for name in apart]


def progress(result: Result) -> str:
    figures = {"procedures a second": result.procedures_per_second, "GFLOP/s": result.flops / 1e9}
    shown = (f"{_figure(value)} {name}" for name, value in (figures | result.details).items())
    return f"{result.job}: {', '.join(shown)}"


def markdown(summary: Mapping[str, Any]) -> str:
    options, questions, rate = summary["options"], summary["questions"], summary["matrix_flops"]
    weights = "random" if options["random_weights"] else "pretrained"
    blocks = [
        f"Device {summary['device']}, size {summary['size']}, "
        f"{'trained' if options['model'] else weights} weights"
        f"{', quick' if options['quick'] else ''}. Matrix rate in bfloat16: "
        f"{_figure(rate and rate / 1e9)} GFLOP/s. SET has {questions['state']:,} state and "
        f"{questions['location']:,} location questions; we ask {questions['location_asked']:,} of "
        f"the latter, whose answers take {questions['steps_of_an_answer']:.1f} steps on average.",
        _ratio_table(summary),
        _result_table(summary["results"]),
        _agreement_table(summary["agreement"]),
        *(
            "The grid model's whole run, less {compiling_seconds:.0f} s of compilation: "
            "{training_seconds:.0f} s to the end of training, and {whole_seconds:.0f} s to the "
            "saved model.".format(**row)
            for row in summary["results"]
            if row["job"] == "grid_run"
        ),
        "\n".join(f"- {name}: {reason}" for name, reason in summary["missing"].items()),
    ]
    return "\n\n".join(filter(None, blocks))


def _ratio_table(summary: Mapping[str, Any]) -> str:
    def side(name: str, test_f1: float | None, epochs: int, source: str | None) -> str:
        f1 = f"test F1 {test_f1} ({source})" if test_f1 else "F1 not measured"
        return f"{name}, {f1}, {epochs} epochs"

    methods = summary["two_methods"]
    both = f"Two methods: {side('grid', **methods['grid'])}; {side('SET', **methods['set'])}"
    rows = (
        (
            f"`{name}`",
            _figure(ratio),
            summary["fastest_peers"].get(name, ""),
            both if name in methods["ratios"] else "SET with SET",
        )
        for name, ratio in summary["ratios"].items()
    )
    return table(("Ratio", "Value", "Fastest peer", "Compares"), rows)


def _result_table(results: Sequence[Mapping[str, Any]]) -> str:
    def memory(row: Mapping[str, Any]) -> str:
        device = row["device_peak_bytes"]
        return f"{row['peak_bytes'] / 2**30:.1f} GiB" + (
            f", and {device / 2**30:.1f} on the device" if device else ""
        )

    header = "Procedures a second", "Share of the matrix rate", "First result", "Peak memory"
    rows = (
        (
            f"`{row['job']}`",
            row["contestant"],
            _figure(row["procedures_per_second"]),
            _share(row["share_of_matrix_rate"]),
            f"{row['first_seconds']:.1f} s",
            memory(row),
        )
        for row in results
    )
    return table(("Job", "Contestant", *header), rows)


def _agreement_table(peers: Mapping[str, Mapping[str, Any]]) -> str:
    rows = (
        (
            name,
            _share(each["same_state"]),
            f"{each['mean_distance']:.3f}, {each['most_distance']:.3f}",
            _share(each["same_place"]),
            "yes" if each["agrees"] else "NO",
        )
        for name, each in peers.items()
    )
    return table(("Peer", "Same state", "Distance: mean, most", "Same place", "Agrees"), rows)


def _row(result: Result, matrix_rate: float | None) -> dict[str, Any]:
    share = matrix_rate and result.flops / matrix_rate
    return {
        "job": result.job,
        "contestant": result.contestant,
        "procedures_per_second": result.procedures_per_second or None,
        "share_of_matrix_rate": share or None,
        "first_seconds": result.first_seconds,
        "peak_bytes": result.peak_bytes,
        "device_peak_bytes": result.device_peak_bytes,
        **result.details,
    }


def _probabilities(logits: list[list[float]]) -> np.ndarray:
    return np.exp(np.array(logits) - np.logaddexp.reduce(logits, axis=1, keepdims=True))


def _bare(place: str) -> str:
    """Merging turns the answer `none` into an unknown place."""
    return "unknown" if place == "none" else "".join(place.lower().split())


def _figure(value: float | None) -> str:
    return "-" if not value else f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _share(value: float | None) -> str:
    return "-" if value is None else f"{value:.0%}"
