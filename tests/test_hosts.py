"""Two real processes on loopback, with two devices each, against one process with four."""

import json
import os
import shutil
import signal
import socket
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import filelock
import jax
import pytest
from engine_parts import assert_same
from safetensors.numpy import load_file
from tiny_runs import PARTS, ROOT, metrics, run_main, run_python, train_arguments
from watched_training import watched

from set_jax.training import loop

# The alarm ends a process that hangs.
WATCHED = f"""
import runpy, signal
signal.alarm(900)
runpy.run_path({str(ROOT / "tests/watched_training.py")!r}, run_name="__main__")
"""
# Without dropout, the loss does not depend on how the examples lie in rows.
SETTINGS = {"FSDP_SHARDS": None, "DROPOUT_RATE": 0.0, "LOG_PERIOD": 1}
JOINED = """
import signal, sys, time
signal.alarm(900)
from pathlib import Path
from set_jax import hosts

address, count, index = (flag.partition("=")[2] for flag in sys.argv[-3:])
index, folder = int(index), Path(sys.argv[1])
with hosts.joined(address, int(count), index):
"""


def run_process(arguments, devices, **environment):
    environment |= {"JAX_NUM_CPU_DEVICES": devices, "JAX_DISABLE_MOST_OPTIMIZATIONS": True}
    return run_python(*arguments, **{name: str(value) for name, value in environment.items()})


def on_two_hosts(arguments, environment=lambda _: {}):
    """Both are functions of the host's number."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    flags = ["--multihost", f"--coordinator_address={address}", "--process_count=2"]

    def host(index):
        own = [*arguments(index), *flags, f"--process_index={index}"]
        return run_process(own, 2, JAX_COORDINATOR_BIND_ADDRESS=address, **environment(index))

    with ThreadPoolExecutor(2) as pool:
        return list(pool.map(host, range(2)))


def in_joined_block(block, folder):
    script = JOINED + "".join(f"    {line}\n" for line in block.splitlines())
    return on_two_hosts(lambda _: [script, folder])


def noted(*files):
    """For each update, its step and the examples of all of these hosts."""
    hosts = ([*map(json.loads, file.read_text().splitlines())] for file in files)
    return [
        (own[0][0], sorted(example for _, held in own for example in held))
        for own in zip(*hosts, strict=False)
    ]


def assert_same_logs(run, expected):
    def close(record):
        return {k: v if k == "part" else pytest.approx(v, rel=1e-5) for k, v in record.items()}

    assert metrics(run) == [*map(close, expected)]


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("alone")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(loop, "updates", watched(folder / "notes"))
        patch.setattr(jax.distributed, "initialize", lambda *_, **__: pytest.fail("it probed"))
        assert run_main(train_arguments(folder / "run", **SETTINGS)) == 0
    return SimpleNamespace(run=folder / "run", updates=noted(folder / "notes"))


@pytest.fixture(scope="module")
def together(tmp_path_factory):
    """One run in three starts: the second host is killed, then preempted, then left alone."""
    folder = tmp_path_factory.mktemp("together")
    run = folder / "run"

    def start(name, **fate):
        notes = [folder / f"{name}{index}" for index in range(2)]
        results = on_two_hosts(
            lambda _: [WATCHED, *train_arguments(run, **SETTINGS)],
            lambda index: {"NOTES": notes[index]} | (fate if index else {}),
        )
        return SimpleNamespace(
            codes=[result.code for result in results],
            errors=[result.err for result in results],
            notes=notes,
            left=shutil.copytree(run, folder / name),
        )

    third = run / "checkpoints/state/latest/3"
    return SimpleNamespace(
        killed=start("killed", SIGNAL="SIGKILL", UPDATE=4, AWAITED=third),
        preempted=start("preempted", SIGNAL="SIGTERM", UPDATE=4),
        finished=start("finished"),
    )


def test_two_hosts_reach_the_losses_and_the_model_of_one(alone, together):
    finished = together.finished
    assert finished.codes == [0, 0], finished.errors
    assert_same_logs(finished.left, metrics(alone.run))
    ours, theirs = finished.left / "model", alone.run / "model"
    for name in (f"{part}.safetensors" for part in PARTS):
        assert_same(load_file(ours / name), load_file(theirs / name), atol=1e-4)
    ours, theirs = (json.loads((each / "model.json").read_text()) for each in (ours, theirs))
    assert ours["calibration"]["dev_f1"] == pytest.approx(theirs["calibration"]["dev_f1"])
    assert ["The model is in" in text for text in finished.errors] == [True, False]
    assert sorted(os.listdir(finished.left)) == sorted(os.listdir(alone.run))  # noqa: PTH208


def test_each_host_holds_half_of_each_batch(alone, together):
    first, second = (noted(file)[:3] for file in together.killed.notes)
    for (_, left), (_, right), (_, whole) in zip(first, second, alone.updates[:3], strict=True):
        assert (len(left), len(right), sorted(left + right)) == (4, 4, whole)


def test_after_a_kill_and_a_preemption_no_example_is_skipped_or_repeated(alone, together):
    killed, preempted, finished = together.killed, together.preempted, together.finished
    assert killed.codes[1] == -signal.SIGKILL, killed.errors
    assert killed.codes[0] not in (0, 2, 143), killed.errors
    assert "state: resuming after step 3" in preempted.errors[0]
    kept = noted(*killed.notes)[:3] + noted(*preempted.notes) + noted(*finished.notes)
    assert kept == alone.updates


def test_a_signal_to_one_host_makes_all_save_and_ask_to_be_requeued(together):
    preempted = together.preempted
    assert preempted.codes == [143, 143], preempted.errors
    assert "Traceback" not in "".join(preempted.errors)
    assert [path.name for path in preempted.left.glob("checkpoints/location/latest/*")] == ["2"]
    assert "location: resuming after step 2" in together.finished.errors[0]


def test_the_hosts_checkpoint_resumes_on_one_device_which_saves_on_a_signal(
    alone, together, tmp_path
):
    run, notes = shutil.copytree(together.killed.left, tmp_path / "run"), tmp_path / "notes"
    arguments = [WATCHED, *train_arguments(run, **SETTINGS)]
    code, _, err = run_process(arguments, 1, NOTES=notes, SIGNAL="SIGTERM", UPDATE=1)
    assert code == 143, err
    assert noted(notes) == alone.updates[3:5]
    assert_same_logs(run, metrics(alone.run)[:5])
    assert [path.name for path in run.glob("checkpoints/state/latest/*")] == ["5"]


def assert_all_refuse(results, cause):
    for code, _, err in results:
        assert (code, "Traceback" in err) == (2, False), err
        assert cause in err


def test_a_locked_folder_ends_every_host(tmp_path):
    with filelock.FileLock(tmp_path / ".lock"):
        results = on_two_hosts(lambda _: [WATCHED, *train_arguments(tmp_path)])
    assert_all_refuse(results, f"on host 0: {tmp_path}: another process is training")


def test_bad_input_on_one_host_ends_every_host(tmp_path):
    def arguments(index):
        return [WATCHED, *train_arguments(tmp_path), *["--gin_file=lost.gin"] * index]

    assert_all_refuse(on_two_hosts(arguments), "on host 1: lost.gin")


@pytest.mark.parametrize(
    ("block", "cause"),
    [
        ("hosts.check_same({'A': 1, 'B': index})", "host 1: it differs from the first host in B\n"),
        ("hosts.check_shared(folder / str(index))", "all must share one file system"),
    ],
)
def test_hosts_that_differ_are_refused(tmp_path, block, cause):
    for name in "01":
        (tmp_path / name).mkdir()
    assert_all_refuse(in_joined_block(block, tmp_path), cause)


def test_one_host_downloads_each_packs_its_rows_and_all_get_every_prediction(tmp_path):
    block = """
import jax, numpy as np
from set_jax.mesh import make_mesh
from set_jax.packing import Example, pack
from set_jax.prediction import map_packed

with hosts.leader_first():
    if not (folder / "weights").exists():
        time.sleep(0.5)
        (folder / "weights").write_text(str(index))
examples = [Example("", {"source": {"tokens": np.full(70 + n, n + 1)}}) for n in range(11)]
batch = pack([[each] for each in examples[:8]], {"source": 80}, make_mesh())
rows = map_packed(jax.jit(lambda batch: batch["source"]["tokens"].sum(1)), examples, make_mesh(), 1)
found = batch["source"]["tokens"][:, 0].tolist(), [int(total) for total, _, _ in rows]
(folder / str(index)).write_text(repr(found))
"""
    results = in_joined_block(block, tmp_path)
    assert [result.code for result in results] == [0, 0], results
    totals = [(70 + n) * (n + 1) for n in range(11)]
    assert (tmp_path / "weights").read_text() == "0"
    assert (tmp_path / "0").read_text() == repr(([1, 2, 3, 4, 0, 0, 0, 0], totals))
    assert (tmp_path / "1").read_text() == repr(([0, 0, 0, 0, 5, 6, 7, 8], totals))


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--process_count=2"], "need --multihost"),
        (["--multihost", "--coordinator_address=127.0.0.1"], "write HOST:PORT"),
        (["--multihost", "--process_count=2", "--process_index=2"], "must be from 0 to 1"),
    ],
)
def test_bad_flags_are_refused_before_any_connection(tmp_path, refusal, monkeypatch, flags, cause):
    monkeypatch.setattr(jax.distributed, "initialize", lambda *_, **__: pytest.fail("it joined"))
    assert cause in refusal(*train_arguments(tmp_path), *flags)
