"""The benchmark's logic. Nothing here asserts a time."""

import json
import time

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from tiny_runs import EXAMPLES, ROOT
from torch.utils.flop_counter import FlopCounterMode
from transformers import T5Config, T5ForConditionalGeneration

from benchmarks import contestants, corpus, flops, interfaces, plan, report, timing, worker
from benchmarks.__main__ import main
from benchmarks.peers.base import sorted_batches
from benchmarks.plan import OURS, Effort, Options, Result, Work
from set_jax.data import jsonl
from set_jax.t5.config import Architecture

SIZES = Architecture(16, 3, 4, 40, 2, 3, vocabulary_size=50)


def summary_of(*results, missing=None):
    questions = {"state": [], "location": []}
    effort = Effort(1, 1, 1, 1)
    work = Work(Options(), "base", "cpu", True, effort, SIZES, "", "", [], questions, 1, 1)
    return report.summarise(work, results, 1000, missing or {})


def result(job, contestant, rate, **more):
    return Result(job, contestant, rate, flops=100 * rate, first_seconds=1, **more)


def test_each_ratio_is_over_the_fastest_peer_at_the_right_job():
    summary = summary_of(
        result("set_infer", OURS, 6),
        result("grid_infer", OURS, 90),
        result("set_train", OURS, 1),
        result("grid_train", OURS, 10),
        result("set_infer", "transformers", 1),
        result("set_infer", "ctranslate2", 2),
        result(plan.SAME_QUESTIONS, "transformers", 4),
        result(plan.SAME_QUESTIONS, "ctranslate2", 3),
        result("set_train", "transformers", 0.5),
    )
    assert summary["ratios"] == {
        "set_train": 2,
        "set_infer": 3,
        "set_infer_same_questions": 1.5,
        "grid_train": 20,
        "grid_infer": 45,
    }
    text = report.markdown(summary)
    assert "| `set_infer` | 3 | ctranslate2 | SET with SET |" in text
    assert "| `grid_infer` | 45 | ctranslate2 | Two methods: grid, test F1 " in text
    assert "SET, test F1 68.9 (published), 5 epochs" in text
    assert "| `set_infer` | set-jax | 6 | 60% | 1.0 s |" in text


def test_with_no_peer_there_is_no_ratio_and_only_a_failure_is_a_fault():
    missing = {"t5x": "absent: T5X_DIR is not set", "transformers set_infer": report.FAILED}
    summary = summary_of(result("set_infer", OURS, 6), missing=missing)
    assert list(summary["ratios"].values()) == [None] * 5
    assert report.faults(summary) == ["transformers set_infer failed"]
    assert "- t5x: absent" in report.markdown(summary)


def test_a_peer_agrees_only_if_its_probabilities_do():
    summary = summary_of(
        result("set_infer", OURS, 1, states={"a": [0, -9], "b": [-1, -1]}),
        result("set_infer", "shifted", 1, states={"b": [5, 5], "a": [9, 0]}),
        result("set_infer", "wrong", 1, states={"a": [-9, 0], "b": [-1, -1]}),
    )
    assert summary["agreement"]["wrong"]["mean_distance"] == pytest.approx(0.5, abs=1e-3)
    assert report.faults(summary) == ["wrong does not agree with set-jax"]


@pytest.mark.parametrize(("size", "name"), plan.SHIPPED_GRIDS.items())
def test_the_grid_figures_are_those_of_the_shipped_model(size, name):
    grid = report.two_methods(size)["grid"]
    settings = (ROOT / "set_jax" / "models" / name / "config.gin").read_text()
    assert f"EPOCHS = {grid['epochs']}\n" in settings
    assert 60 < grid["test_f1"] < 85


def test_the_operations_are_those_that_pytorch_counts():
    sizes = {"d_model": 16, "num_heads": 3, "d_kv": 4, "d_ff": 40, "vocab_size": 50}
    config = T5Config(**sizes, num_layers=2, num_decoder_layers=3, attn_implementation="eager")
    model, tokens = T5ForConditionalGeneration(config), torch.ones((1, 11), dtype=torch.long)
    with FlopCounterMode(display=False) as counter:
        model(input_ids=tokens, decoder_input_ids=tokens[:, :5])
    assert flops.encoder(SIZES, 11) + flops.decoder(SIZES, 11, 5) == counter.get_total_flops()


@given(st.lists(st.integers(1, 50)), st.integers(1, 200))
def test_sorted_batches_hold_everything_once_and_within_their_size(lengths, tokens):
    batches = sorted_batches(lengths, tokens)
    order = [index for batch in batches for index in batch]
    assert sorted(order) == list(range(len(lengths)))
    assert [lengths[index] for index in order] == sorted(lengths)
    assert all(len(b) == 1 or len(b) * lengths[b[-1]] <= tokens for b in batches)


def test_samples_spans_and_estimates():
    assert plan.spread(range(100), 4) == [12, 37, 62, 87]
    assert plan.spread("abc", 3) == ["a", "b", "c"]
    assert timing.covered([(5, 9), (0, 3), (1, 2), (8, 10)]) == 8
    assert interfaces.expected_seconds([(1, 3.0), (101, 5.0)], 10_001) == 203
    assert contestants.jobs_of("ctranslate2", ["grid_infer", "grid_train"]) == ["set_infer"]


@pytest.mark.parametrize("shape", corpus.SHAPES)
def test_made_up_procedures_are_labelled_data(shape, tmp_path):
    corpus.write(tmp_path / "made.jsonl", 20, shape)
    grids = list(jsonl.read_grids(tmp_path / "made.jsonl"))
    assert [(len(g.procedure.steps), len(g.tracks)) for g in grids] == [corpus.SHAPES[shape]] * 20


def test_both_sides_answer_the_gold_states_questions_alike(monkeypatch, capsys):
    """The harness reaches into the product, so this also notices when that changes."""

    def in_this_process(command, *_):
        worker.main(*command[2:])
        return timing.Cost(1, 1, 1)

    monkeypatch.setattr(timing, "run_python", in_this_process)
    monkeypatch.setattr(timing, "since_start", time.perf_counter)
    monkeypatch.setattr(timing, "matrix_rate", lambda *_: 1e12)
    tiny = {"size": "tiny", "random_weights": True, "dataset": str(EXAMPLES)}
    main(as_json=True, jobs="set_infer", only="set-jax,transformers", **tiny)
    summary = json.loads(capsys.readouterr().out)
    tracks = [track for grid in jsonl.read_grids(EXAMPLES / "test.jsonl") for track in grid.tracks]
    arrivals = sum(state in ("create", "move") for track in tracks for state in track.states)
    starts = sum(track.locations[0] != "-" for track in tracks)
    assert summary["questions"]["location_asked"] == starts + arrivals
    assert summary["agreement"]["transformers"]["most_distance"] < 0.02
    measured = [name for name, ratio in summary["ratios"].items() if ratio]
    assert measured == ["set_infer", "set_infer_same_questions"]
