"""Runs the launchers for real, with only mocks of the clusters' programs on the path."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PROGRAMS = "gcloud", "hostname", "sbatch", "srun", "scontrol", "kubectl", "python"
CLUSTERS = {
    "tpu": ["--name=pod", "--flag=--zone=z"],
    "slurm": ["--gpus=4", "--flag=--partition=a b"],
    "kubernetes": ["--name=job", "--gpus=4", "--image=image", "--volume=claim"],
}
KINDS = "train", "track", "t5x-train", "t5x-infer"
AWKWARD = [
    *("--gin.MODEL_DIR='runs/a b'", '--entities=tea bag,"it"', "", "*", "~", "--name", "é\\n"),
    *("$CALLS $(CALLS) $$ `false`; exit", "one\nEND\n#SBATCH two"),
]


@pytest.fixture
def launch(tmp_path):
    """Returns the finished launcher, and the mocks' calls by program."""
    folder, log = tmp_path / "bin", tmp_path / "calls"
    folder.mkdir()
    (tmp_path / "my work").mkdir()
    for program in PROGRAMS:
        source = (ROOT / "tests/mock_cluster.py").read_text()
        (folder / program).write_text(f"#!{sys.executable} -IS\n{source}")
        (folder / program).chmod(0o755)

    def run(cluster, *arguments, hosts=2, statuses="", script=None):
        log.write_text("")
        environment = {"PATH": folder, "CALLS": log, "VMS": str(hosts), "STATUSES": statuses}
        options = [f"--hosts={hosts}", "--workdir=my work", *CLUSTERS[cluster], *arguments]
        done = subprocess.run(
            ["/bin/sh", "-c", script]
            if script
            else [sys.executable, "-S", "-m", "launch", cluster, *options],
            env=environment | {"PYTHONPATH": ROOT, "PYTHONUTF8": "1"},
            cwd=tmp_path,
            capture_output=True,
            text=True,
            timeout=120,
        )
        calls = [json.loads(line) for line in log.read_text().splitlines()]
        calls = [call for call in calls if call["arguments"][0] != "-c"]
        return done, {name: [c for c in calls if c["program"] == name] for name in PROGRAMS}

    return run


@pytest.mark.parametrize("cluster", CLUSTERS)
def test_a_dry_run_may_be_asked_for_last(launch, cluster):
    done, calls = launch(cluster, "train", "--seeds=2", "--dry-run")
    assert not any(calls.values())
    assert done.stdout == launch(cluster, "--dry-run", "train", "--seeds=2")[0].stdout != ""


def expected_start(cluster, kind, index):
    peers = ["--coordinator_address=job-0.job:8476", "--process_count=2"]
    peers = [*peers, f"--process_index={index}"] if cluster == "kubernetes" else []
    paths = "--gin_search_paths=.,/shipped gin"
    return {
        "train": ["-m", "set_jax", "train", "--multihost", *peers],
        "track": ["-m", "set_jax", "track", f"--shard={index}/2"],
        "t5x-train": ["/my t5x/t5x/train.py", paths, "--multiprocess_gpu", *peers],
        "t5x-infer": [
            *("/my t5x/t5x/infer.py", paths, f"--shard_id={index}", "--gin.infer.num_shards=2")
        ],
    }[kind]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("cluster", CLUSTERS)
def test_each_host_gets_its_flags_and_the_arguments_as_typed(launch, tmp_path, cluster, kind):
    done, calls = launch(cluster, "--t5x=/my t5x", "--env=NOTE=it's $(CALLS)", kind, *AWKWARD)
    assert (done.returncode, done.stderr) == (0, "")
    assert [call["arguments"] for call in calls["python"]] == [
        expected_start(cluster, kind, index) + AWKWARD for index in range(2)
    ]
    trains = kind.endswith("train")
    for call in calls["python"]:
        variables = call["environment"]
        assert (call["cwd"], variables["NOTE"]) == (str(tmp_path / "my work"), "it's $(CALLS)")
        assert variables["PYTHONPATH"] == "/my t5x:" * kind.startswith("t5x") + str(ROOT)
        if cluster == "tpu":
            assert variables.get("TPU_PROCESS_BOUNDS") == (None if trains else "1,1,1")
        else:
            assert variables.get("JAX_LOCAL_DEVICE_IDS") == ("0,1,2,3" if trains else None)


@pytest.mark.parametrize("cluster", CLUSTERS)
def test_a_dry_run_does_nothing_and_prints_what_a_real_one_does(launch, cluster):
    dry, calls = launch(cluster, "--dry-run", "train", *AWKWARD, hosts=1)
    assert (dry.returncode, any(calls.values())) == (0, False)
    _, real = launch(cluster, "train", *AWKWARD, hosts=1)
    assert launch(cluster, script=dry.stdout, hosts=1)[1] == real
    assert [call["arguments"] for call in real["python"]] == [["-m", "set_jax", "train", *AWKWARD]]


@pytest.mark.parametrize(("statuses", "starts", "last"), [("143 143", 3, 0), ("143 2", 2, 2)])
def test_a_tpu_job_starts_again_only_after_a_preemption(launch, statuses, starts, last):
    done, calls = launch("tpu", "train", hosts=1, statuses=statuses)
    assert (len(calls["python"]), done.returncode) == (starts, last)
    ssh = ["compute", "tpus", "tpu-vm", "ssh", "pod", "--worker=all", "--zone=z"]
    assert calls["gcloud"][0]["arguments"][:-1] == ssh


@pytest.mark.parametrize(
    ("kind", "statuses", "requeued"),
    [("train", "143 143", ["77"]), ("train", "2 2", []), ("track", "1 143", ["70_1"])],
)
def test_slurm_requeues_only_what_was_preempted(launch, kind, statuses, requeued):
    _, calls = launch("slurm", kind, statuses=statuses)
    assert [call["arguments"] for call in calls["scontrol"]] == [["requeue", j] for j in requeued]
    flags = {"--requeue", "--signal=TERM@300", "--gpus-per-node=4", "--partition=a b"}
    assert flags <= set(calls["sbatch"][0]["arguments"])


@pytest.mark.parametrize(
    ("kind", "actions"),
    [
        ("train", {143: "Ignore", 2: "FailJob"}),
        ("track", {143: "Ignore", 1: "FailIndex", 2: "FailIndex"}),
    ],
)
def test_the_manifest_fits_the_schema_and_retries_no_refusal(launch, kind, actions):
    validate = pytest.importorskip("kubernetes_validate").validate
    service, job = json.loads(launch("kubernetes", kind)[1]["kubectl"][0]["input"])["items"]
    for item in service, job:
        validate(item, "1.33", strict=True)
    rules = [rule for rule in job["spec"]["podFailurePolicy"]["rules"] if "onExitCodes" in rule]
    assert {code: r["action"] for r in rules for code in r["onExitCodes"]["values"]} == actions
    assert job["spec"]["template"]["spec"]["subdomain"] == service["metadata"]["name"] == "job"


@pytest.mark.skipif(not shutil.which("shellcheck"), reason="needs shellcheck")
@pytest.mark.parametrize("kind", KINDS)
def test_the_scripts_pass_shellcheck(launch, kind):
    job = "--t5x=t5x", kind, "--gin.A='b c'"
    scripts = [launch(cluster, "--dry-run", *job)[0].stdout for cluster in CLUSTERS]
    scripts += [launch("slurm", *job)[1]["sbatch"][0]["input"]]
    scripts += [launch("tpu", *job)[1]["gcloud"][0]["arguments"][-1].removeprefix("--command=")]
    for script in scripts:
        # SC2016 doubts every $ in single quotes, which here are for the host's shell.
        command = ["shellcheck", "--shell=sh", "--exclude=SC2016", "-"]
        checked = subprocess.run(command, input=script, capture_output=True, text=True)
        assert checked.returncode == 0, checked.stdout


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["t5x-train"], "needs --t5x"),
        (["--hosts=0", "train"], "--hosts: must be at least 1"),
        (["--env=A B=1", "train"], "is not NAME=VALUE"),
        (["--name=My Job", "train"], "is not a name like"),
    ],
)
def test_bad_options_start_nothing(launch, arguments, cause):
    done, calls = launch("kubernetes", *arguments)
    assert (done.returncode, any(calls.values())) == (2, False)
    assert cause in done.stderr
