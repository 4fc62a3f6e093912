"""Slurm nodes, with or without GPUs."""

from argparse import Namespace

from launch.job import PREEMPTED, Job, fed

TOOL = "sbatch"
NOTICE_SECONDS = 300  # Before the time limit, to save in.
INDEX = "${SLURM_ARRAY_TASK_ID}"


def script(job: Job, options: Namespace) -> str:
    cpus = f"--cpus-per-task={options.cpus}"  # Not every srun inherits this.
    flags = [f"--job-name={options.name}", "--ntasks-per-node=1", cpus]
    flags += [f"--gpus-per-node={options.gpus}"] * bool(options.gpus)
    flags += ["--requeue", "--open-mode=append", f"--signal=TERM@{NOTICE_SECONDS}"]
    if job.is_sharded:
        flags += ["--nodes=1", f"--array=0-{job.hosts - 1}"]
        own_id = f"${{SLURM_ARRAY_JOB_ID}}_{INDEX}"
    else:
        flags += [f"--nodes={job.hosts}"]
        own_id = "$SLURM_JOB_ID"
    # If srun ended the peers of a failed task, their status could pass for a preemption.
    batch = f"""\
#!/bin/sh
{job.setup(gpus=options.gpus)}
srun {cpus} --kill-on-bad-exit=0 {job.command(INDEX)}
status=$?
[ $status -ne {PREEMPTED} ] || scontrol requeue "{own_id}"
exit $status"""
    return fed([TOOL, *flags, *options.flag], batch)
