"""The loop, its checkpoints and its logs, on a toy network."""

import itertools
import shutil
import struct
from collections import Counter

import jax
import numpy as np
import pytest
from engine_parts import assert_same, toy_loss, toy_params, train_toy
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tiny_runs import digests, logged_steps, metrics

from set_jax.errors import InputError
from set_jax.packing import SOURCE
from set_jax.training import loop
from set_jax.training.logs import Logs


class Judge:
    """Gives scores in turn, keeps the weights that it saw, and interrupts when it runs out."""

    def __init__(self, *scores):
        self.scores, self.seen = list(scores), []

    def __call__(self, params):
        if not self.scores:
            raise KeyboardInterrupt
        self.seen.append(jax.tree.map(np.array, params))
        return self.scores.pop(0)


def board(run, name):
    """The steps and values that TensorBoard shows: a restart hides the steps from its own on."""
    shown = []
    for path in sorted((run / "tensorboard" / "toy").glob("events.out.tfevents.*")):
        records = path.read_bytes()
        while records:
            (size,) = struct.unpack_from("<Q", records)
            event, records = Event.FromString(records[12 : 12 + size]), records[16 + size :]
            if event.session_log.status == SessionLog.START:
                shown = [(step, value) for step, value in shown if step < event.step]
            shown += [(event.step, v.simple_value) for v in event.summary.value if v.tag == name]
    return shown


@pytest.fixture(scope="module")
def toy_run(tmp_path_factory):
    """Six uninterrupted steps, and the weights after them."""
    run = tmp_path_factory.mktemp("toy")
    return run, train_toy(run, Judge(0.5))


def test_two_epochs_train_on_each_example_twice(tmp_path, monkeypatch):
    seen, updates = Counter(), loop.updates

    def watched(*arguments):
        stint = arguments[-1]
        tokens = np.ravel(stint.batches[SOURCE]["tokens"][: stint.size])
        seen.update(int(token) for token in tokens if token)
        return updates(*arguments)

    monkeypatch.setattr(loop, "updates", watched)
    train_toy(tmp_path, examples=100, BATCH_SIZE=16, EPOCHS=2, TRAIN_STEPS=None, EVAL_PERIOD=None)
    assert seen == dict.fromkeys(range(1, 101), 2)
    assert logged_steps(tmp_path, "toy", "dev_score") == [7, 14]


def test_the_earliest_of_the_best_weights_are_kept_across_restarts(tmp_path):
    judge = Judge(0.1, 0.7, 0.7, 0.2, 0.7, 0.8)
    assert_same(train_toy(tmp_path, judge, EVAL_PERIOD=1, TRAIN_STEPS=4), judge.seen[1])
    assert_same(train_toy(tmp_path, judge, EVAL_PERIOD=1, TRAIN_STEPS=5), judge.seen[1])
    assert_same(train_toy(tmp_path, judge, EVAL_PERIOD=1, TRAIN_STEPS=6), judge.seen[5])
    assert len({params["embedding"].tobytes() for params in judge.seen}) == 6
    kept = sorted(path.relative_to(tmp_path) for path in tmp_path.glob("checkpoints/*/*/*"))
    assert [path.parts[-2:] for path in kept] == [("best", "6"), ("latest", "6")]


def test_an_interrupted_run_ends_with_the_same_weights_and_logs(toy_run, tmp_path):
    with pytest.raises(KeyboardInterrupt):
        train_toy(tmp_path, Judge())
    assert logged_steps(tmp_path, "toy") == [2, 3, 4, 6]
    assert_same(train_toy(tmp_path, Judge(0.5)), toy_run[1])
    assert metrics(tmp_path) == metrics(toy_run[0])
    assert board(tmp_path, "loss") == board(toy_run[0], "loss")


def test_a_run_goes_on_from_one_mesh_to_the_next(toy_run, tmp_path):
    rising = itertools.count(0.0)
    train_toy(tmp_path, lambda _: next(rising), TRAIN_STEPS=2, FSDP_SHARDS=4)
    train_toy(tmp_path, lambda _: next(rising), TRAIN_STEPS=4, FSDP_SHARDS=2, TENSOR_SHARDS=2)
    assert_same(train_toy(tmp_path, lambda _: next(rising)), toy_run[1], atol=1e-6)


def test_both_logs_have_each_period_checkpoint_and_score(toy_run):
    run, _ = toy_run
    assert logged_steps(run, "toy") == [2, 3, 4, 6]
    assert logged_steps(run, "toy", "dev_score") == [6]
    for name in ("loss", "gradient_norm", "learning_rate", "dev_score"):
        records = [record for record in metrics(run) if name in record]
        assert records
        assert board(run, name) == [(r["step"], np.float32(r[name])) for r in records]


def test_tensorboard_has_a_step_at_once_so_that_no_kill_loses_it(tmp_path):
    with Logs(tmp_path, "toy", 0) as logs:
        logs.write(1, {"loss": 0.5})
        assert board(tmp_path, "loss") == [(1, 0.5)]


def test_a_restart_drops_a_torn_line_and_keeps_other_parts(tmp_path):
    for part in ("other", "toy"):
        with Logs(tmp_path, part, 0) as logs:
            logs.write(1, {"loss": 1.0})
            logs.write(2, {"loss": 2.0})
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"part": "toy", "st')
    with Logs(tmp_path, "toy", 1) as logs:
        logs.write(2, {"loss": 3.0})
    assert [record["loss"] for record in metrics(tmp_path)] == [1, 2, 1, 3]
    assert board(tmp_path, "loss") == [(1, 1), (2, 3)]


def test_training_that_diverges_stops_before_it_spoils_a_checkpoint(toy_run, tmp_path):
    def broken(params, batch, key):
        total, count = toy_loss(params, batch, key)
        return total * np.nan, count

    run = shutil.copytree(toy_run[0], tmp_path / "run")
    with pytest.raises(InputError, match="diverged for toy by step 7; check LEARNING_RATE"):
        train_toy(run, loss=broken, TRAIN_STEPS=7)
    assert digests(run / "checkpoints") == digests(toy_run[0] / "checkpoints")


def test_a_run_can_be_ended_at_a_checkpoint_that_was_not_scored(tmp_path):
    expected = train_toy(tmp_path / "short", TRAIN_STEPS=3)
    assert not np.array_equal(expected["embedding"], toy_params()["embedding"])
    with pytest.raises(KeyboardInterrupt):
        train_toy(tmp_path / "long", Judge())
    assert_same(train_toy(tmp_path / "long", TRAIN_STEPS=3), expected)
