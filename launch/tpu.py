"""A Cloud TPU VM or pod."""

import shlex
from argparse import Namespace

from launch.job import PREEMPTED, Job

TOOL = "gcloud"
INDEX = "${host##*-w-}"  # The VMs' names end in -w-0, -w-1 and so on.
# Makes a VM of a pod use its own four chips, and not wait for the other VMs.
ALONE = (
    "TPU_PROCESS_BOUNDS=1,1,1",
    "TPU_CHIPS_PER_PROCESS_BOUNDS=2,2,1",
    "TPU_VISIBLE_CHIPS=0,1,2,3",
)


def script(job: Job, options: Namespace) -> str:
    setup = job.setup()
    if job.is_sharded and job.hosts > 1:
        setup = f"{job.setup(*ALONE)}\nhost=$(hostname -s)"
    # The exit turns a signal into a status, which SSH would otherwise report as its own error.
    remote = f"{setup}\n{job.command(INDEX)}\nexit $?"
    ssh = [TOOL, "compute", "tpus", "tpu-vm", "ssh", options.name, "--worker=all", *options.flag]
    return f"""\
while true; do
{shlex.join(ssh)} --command={shlex.quote(remote)}
status=$?
[ $status -eq {PREEMPTED} ] || exit $status
echo 'Preempted; starting again' >&2
done
"""
