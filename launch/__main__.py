"""Starts a job on a cluster, by a shell script that --dry-run prints instead of running."""

import argparse
import os
import re
from collections.abc import Callable

from launch import kubernetes, slurm, tpu
from launch.job import KINDS, Job


def matching(pattern: str, description: str) -> Callable[[str], str]:
    def checked(text: str) -> str:
        if not re.fullmatch(pattern, text, re.DOTALL):
            raise argparse.ArgumentTypeError(f"{text!r} is not {description}")
        return text

    return checked


def at_least(least: int) -> Callable[[str], int]:
    def count(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"must be at least {least}")
        return int(text)

    return count


def parser() -> argparse.ArgumentParser:
    whole = argparse.ArgumentParser(prog="python -m launch", description=__doc__)
    clusters = whole.add_subparsers(required=True, metavar="CLUSTER")
    name = matching(r"[a-z]([-a-z0-9]{0,50}[a-z0-9])?", "a name like my-job-1")
    variable = matching(r"[A-Za-z_]\w*=.*", "NAME=VALUE")
    for module in (tpu, slurm, kubernetes):
        own = clusters.add_parser(module.__name__.removeprefix("launch."), help=module.__doc__)
        own.set_defaults(script=module.script)
        add = own.add_argument
        add("--dry-run", action="store_true", help="print the script, and do nothing")
        if module is tpu:
            add("--name", required=True, help="of a TPU that exists")
            add("--hosts", type=at_least(1), required=True, help="the number of its VMs")
        else:
            add("--name", type=name, default="set-jax", help="of the job")
            add("--hosts", type=at_least(1), default=1, help="machines, with one process each")
            add("--gpus", type=at_least(0), default=1, help="on each host; by default 1")
            add("--cpus", type=at_least(1), default=8, help="on each host; by default 8")
        if module is kubernetes:
            add("--image", required=True, help="in which set-jax is installed")
            add("--memory", default="16Gi", help="to reserve for each pod; by default 16Gi")
            add("--volume", required=True, help=f"a claim, to mount at {kubernetes.MOUNT}")
        add("--workdir", default=".", help="the hosts' folder to run in")
        add("--python", default="python", help="the hosts' Python that has set-jax")
        add("--t5x", help="the hosts' checkout of T5X")
        add("--env", type=variable, action="append", default=[], metavar="NAME=VALUE")
        add("--flag", action="append", default=[], help=f"for {module.TOOL}, as --flag=--a=b")
        add("kind", choices=KINDS)
        add("arguments", nargs=argparse.REMAINDER, help="of that command")
    return whole


def main() -> None:
    options = (whole := parser()).parse_args()
    if "--dry-run" in options.arguments:  # No job has such a flag.
        options.dry_run = True
        options.arguments = [each for each in options.arguments if each != "--dry-run"]
    job = Job(*(getattr(options, field) for field in Job._fields))
    if job.is_t5x and not job.t5x:
        whole.error(f"{job.kind} needs --t5x, before its name")
    script = "#!/bin/sh\n" + options.script(job, options)
    if options.dry_run:
        print(script, end="")
    else:
        os.execv("/bin/sh", ["sh", "-c", script])


if __name__ == "__main__":
    main()
