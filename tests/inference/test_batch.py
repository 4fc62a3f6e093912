import errno
import io
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import threading
import time
import uuid

import batch_jobs
import pytest
from batch_jobs import Echo, lines_of, parts_of, run_job, write_corpus
from hypothesis import given
from hypothesis import strategies as st
from tiny_runs import EXAMPLES, ROOT
from upath import UPath

from set_jax import InputError
from set_jax.data.lines import ReadError
from set_jax.data.readers.base import Record
from set_jax.inference import locks, parts, pipeline
from set_jax.output.atomic import check_writable, open_atomically

NO_STEPS, REFUSED = '{"steps": []}', '{"id": "long", "steps": ["Refuse."], "entities": ["tea"]}'


@pytest.fixture(params=["local", "remote"])
def root(request, tmp_path):
    if request.param == "local":
        return tmp_path
    (root := UPath(f"memory://{uuid.uuid4().hex}")).mkdir()
    return root


@pytest.fixture
def corpus(root):
    return write_corpus(root / "in.jsonl", 300)


def ids(folder):
    return [record["id"] for record in lines_of(folder)]


def numbers(count):
    return [str(number) for number in range(count)]


def test_parts_hold_every_procedure_in_order(corpus, root):
    assert run_job(corpus, root / "out") == (300, 0, 0)
    assert list(parts_of(root / "out")) == [f"part-0000{n}.jsonl" for n in range(5)]
    assert ids(root / "out") == numbers(300)
    assert all(r["entities"][0]["locations"][1] == f"pot {r['id']}" for r in lines_of(root / "out"))


@given(st.integers(1, 10**7))
def test_parts_start_small_and_grow_to_a_bound(count):
    sizes = parts.sizes(count)
    assert (sum(sizes), sizes[0]) == (count, min(count, 64))
    assert 0 < min(sizes) <= max(sizes) <= 4096
    assert len(sizes) <= 400 + count / 4096


def test_the_first_part_appears_within_256_procedures(corpus, root):
    class Watching(Echo):
        chunk_size = 64

        def track_all(self, procedures):
            assert int(procedures[-1].id) < 256 or (root / "out" / "part-00000.jsonl").exists()
            return super().track_all(procedures)

    assert run_job(corpus, root / "out", tracker=Watching()).records == 300


def test_a_second_run_tracks_only_what_is_missing(corpus, root):
    run_job(corpus, root / "out")
    whole = parts_of(root / "out")
    (root / "out" / "part-00001.jsonl").unlink()
    run_job(corpus, root / "out", tracker=(tracker := Echo()))
    assert sorted(map(int, tracker.seen)) == list(range(64, 128))
    assert parts_of(root / "out") == whole


def test_kills_at_random_moments_leave_each_id_exactly_once(tmp_path):
    bad = dict.fromkeys(range(7, 3000, 100), NO_STEPS)
    corpus, output = write_corpus(tmp_path / "in.jsonl", 3000, bad), tmp_path / "out"
    command = [sys.executable, batch_jobs.__file__, corpus, output]
    environment, moments, killed = os.environ | {"PYTHONPATH": str(ROOT)}, random.Random(0), 0
    for _ in range(5):
        before = len(parts_of(output))
        with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as job:
            job.stdout.readline()
            while job.poll() is None and len(list(output.glob("part-*"))) == before:
                time.sleep(0.005)
            time.sleep(moments.uniform(0, 0.02))
            job.kill()
        killed += job.returncode == -signal.SIGKILL
    assert killed
    assert run_job(corpus, output) == (3000, 30, 0)
    assert ids(output) == [str(number) for number in range(3000) if number not in bad]
    assert [error["line"] - 1 for error in lines_of(output / "errors")] == list(bad)
    assert not list(output.rglob("*.tmp"))


@pytest.mark.parametrize("total", [2, 7])
def test_shards_together_equal_the_single_run(root, total):
    corpus = write_corpus(root / "in.jsonl", 300, {70: NO_STEPS, 200: REFUSED})
    run_job(corpus, root / "single")
    tallies = [run_job(corpus, root / "shared", f"{n}/{total}") for n in reversed(range(total))]
    assert [sum(column) for column in zip(*tallies, strict=True)][:2] == [300, 2]
    assert tallies[0].parts_left > tallies[-1].parts_left == 0
    assert parts_of(root / "shared") == parts_of(root / "single")
    assert parts_of(root / "shared" / "errors") == parts_of(root / "single" / "errors")


def test_a_full_disk_loses_no_finished_part(tmp_path, monkeypatch):
    corpus, output, syncs = write_corpus(tmp_path / "in.jsonl", 300), tmp_path / "out", []

    def sync(_):
        syncs.append(None)
        if len(syncs) > 3:  # The job's identity and two parts fit.
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as full:
        full.setattr(os, "fsync", sync)
        with pytest.raises(InputError, match=r"00002\.jsonl: cannot be written: No space left"):
            run_job(corpus, output)
    assert (ids(output), list(output.rglob("*.tmp"))) == (numbers(128), [])
    run_job(corpus, output)
    assert ids(output) == numbers(300)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"model": "other"}, "different model;"),
        ({"entities": ("tea",)}, "different list of --entities;"),
        ({"shard": "1/2"}, "different number of shards;"),
    ],
)
def test_another_job_is_refused(corpus, root, change, cause):
    run_job(corpus, root / "out")
    with pytest.raises(InputError, match=cause):
        run_job(corpus, root / "out", **change)
    assert run_job(corpus, root / "out") == (300, 0, 0)


def test_the_input_may_move_but_not_change(corpus, root):
    run_job(corpus, root / "out")
    (root / "copy").mkdir()
    run_job(copy := write_corpus(root / "copy" / "in.jsonl", 300), root / "out")
    copy.write_text(copy.read_text().replace("Pour", "Stir", 1))
    with pytest.raises(InputError, match="different input;"):
        run_job(copy, root / "out")


def test_parts_of_unknown_origin_are_not_taken_as_done(corpus, root):
    (root / "out").mkdir()
    (root / "out" / "part-00000.jsonl").write_text("{}\n")
    with pytest.raises(InputError, match="has parts that no job here wrote"):
        run_job(corpus, root / "out")


def test_a_second_writer_is_refused_on_the_same_shard_only(corpus, root, monkeypatch):
    monkeypatch.setattr(locks, "RENEWAL_SECONDS", 0.01)
    (root / "copy").mkdir()  # Readers of one file in memory would share their place in it.
    copy = write_corpus(root / "copy" / "in.jsonl", 300)

    class Intruded(Echo):
        def track_all(self, procedures):
            if procedures[0].id == "0":
                with pytest.raises(InputError, match="another process is writing shard 0/2"):
                    run_job(copy, root / "out", "0/2")
                run_job(copy, root / "out", "1/2")
            return super().track_all(procedures)

    run_job(corpus, root / "out", "0/2", Intruded())
    assert ids(root / "out") == numbers(300)


def test_the_lease_of_a_killed_remote_writer_runs_out(monkeypatch):
    monkeypatch.setattr(locks, "RENEWAL_SECONDS", 0.01)
    monkeypatch.setattr(locks, "EXPIRY_SECONDS", 0.02)
    (lease := UPath(f"memory://{uuid.uuid4().hex}")).write_text("killed")
    with locks.holding(lease):
        assert lease.read_text() != "killed"
    assert not lease.exists()


def test_bad_records_are_listed_and_the_job_goes_on(root):
    (root / "in").mkdir()
    twice = '{"id": 0, "steps": ["Again."], "entities": ["tea"]}'
    bare = '{"steps": ["Pour."], "entities": ["tea"]}'
    bad = {1: NO_STEPS, 2: "{", 3: REFUSED, 4: twice, 5: bare}
    write_corpus(root / "in" / "a.jsonl", 7, bad)
    (root / "in" / "b.jsonl.gz").write_bytes(b"plain")
    for _ in range(2):  # The second run writes into its own input folder, and finds all done.
        assert run_job(root / "in", root / "in" / "out") == (8, 4, 0)
    assert ids(root / "in" / "out") == ["0", "0", "a.jsonl:6", "6"]
    errors = lines_of(root / "in" / "out" / "errors")
    places = [(str(root / "in" / "a.jsonl"), line) for line in (2, 3, 4)]
    assert [(e["file"], e["line"]) for e in errors] == [*places, (f"{root}/in/b.jsonl.gz", None)]
    for error, cause in zip(errors, ["no steps", "JSON", "too long", "gzip"], strict=True):
        assert cause in error["cause"]


def test_a_failing_disk_stops_the_job_and_blames_no_record():
    record = Record.bad("a.txt", ReadError("cannot be read: Input/output error"))
    with pytest.raises(ReadError):
        pipeline.outcomes(Echo().track_all, [record])


def test_standard_input_resumes_too(tmp_path, monkeypatch):
    content = write_corpus(tmp_path / "in.jsonl", 100).read_bytes()
    for shard in ("0/2", "1/2"):
        monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(content)))
        run_job("-", tmp_path / "out", shard)
    assert ids(tmp_path / "out") == numbers(100)


def test_two_chunks_are_worked_on_at_once_and_few_are_read_ahead():
    together, items = threading.Barrier(2, timeout=60), iter(range(100))

    def work(item):
        if item < 2:
            together.wait()
        return item

    results = pipeline.overlapped(work, items)
    assert [next(results), next(results), next(items)] == [0, 1, 4]


def test_a_file_that_fails_leaves_the_old_one(root):
    (path := root / "a.txt").write_text("old")
    check_writable(path)
    with pytest.raises(ZeroDivisionError), open_atomically(path) as file:
        file.writelines(str(1 / number) for number in (1, 0))
    assert (path.read_text(), list(root.iterdir())) == ("old", [path])


def test_the_command_writes_what_a_single_file_would_hold(finished_run, cli, refusal, tmp_path):
    good = (EXAMPLES / "test.jsonl").read_text()
    long = json.dumps({"steps": ["Stir. " * 600], "entities": ["soup"] * 2 + ["x " * 600]})
    (corpus := tmp_path / "in.jsonl").write_text(f"{NO_STEPS}\n{long}\n{good}")
    job = "track", corpus, "--output", f"{tmp_path}/out/", "--model"
    for model in (finished_run, shutil.copytree(finished_run / "model", tmp_path / "copy")):
        code, out, err = cli(*job, model)
        assert (code, out) == (1, "")
        assert "Tracked 3 of 5" in err
    single = cli("track", EXAMPLES / "test.jsonl", "--model", finished_run, "--format=jsonl")
    assert parts_of(tmp_path / "out") == {"part-00000.jsonl": single.out}
    assert [error["line"] for error in lines_of(tmp_path / "out" / "errors")] == [1, 2]
    assert "different model" in refusal(*job, "default")
    assert "different set of --gin" in refusal(*job, finished_run, "--gin.DTYPE=bfloat16")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["lost.jsonl", "--output=out/"], "lost.jsonl: cannot be read"),
        (["in.jsonl", "--output=out/", "--shard=2/2"], "--shard 2/2: write I/N"),
        (["in.jsonl", "--output=out/", "--shard="], "write I/N"),
        (["in.jsonl", "--output=out.jsonl", "--shard=0/2"], "needs a folder"),
        (["in.jsonl", "--output=out/", "--format=tsv"], "a batch job writes jsonl"),
        (["in.jsonl", "--output=bad.txt/"], "is a file"),
        (["in.jsonl", "--input-format=pdf"], "there is no input format 'pdf'"),
        (["in.jsonl", "bad.txt"], "has no steps"),
    ],
)
def test_bad_input_is_reported_before_the_model_loads(
    refusal, tmp_path, monkeypatch, arguments, cause
):
    def load(*_):
        raise InputError("loading")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("set_jax.cli.track.load_tracker", load)
    write_corpus(tmp_path / "in.jsonl", 3)
    (tmp_path / "bad.txt").touch()
    assert cause in refusal("track", *arguments)
