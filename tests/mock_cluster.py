"""Stands in for whichever cluster program it is called as, and runs each host's work right here.

Calls are logged to $CALLS. As `python`, it exits with the next of $STATUSES, and then with 0.
"""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

program, arguments = Path(sys.argv[0]).name, sys.argv[1:]
flags = dict(argument.partition("=")[::2] for argument in arguments)
calls = Path(os.environ["CALLS"])
text = sys.stdin.read() if program in ("sbatch", "kubectl") else ""
call = {"program": program, "arguments": arguments, "input": text, "cwd": str(Path.cwd())}
with calls.open("a") as file:
    print(json.dumps(call | {"environment": dict(os.environ)}), file=file)


def on_hosts(count, command, environment=lambda _: {}, **options):
    return max(
        subprocess.run(command, env=os.environ | environment(str(index)), **options).returncode
        for index in range(int(count))
    )


def gcloud():
    shell = ["/bin/sh", "-c", flags["--command"]]
    return on_hosts(os.environ["VMS"], shell, lambda i: {"VM": f"t1v-n-5e7-w-{i}"})


def hostname():
    print(os.environ["VM"])


def sbatch():
    def environment(index):
        array = {"SLURM_ARRAY_JOB_ID": "70", "SLURM_ARRAY_TASK_ID": index}
        return {"SLURM_JOB_ID": "77", "NODES": flags["--nodes"]} | array

    count = int(flags.get("--array", "0-0").removeprefix("0-")) + 1
    on_hosts(count, ["/bin/sh", "-c", text], environment)


def srun():
    start = next(i for i, argument in enumerate(arguments) if not argument.startswith("--"))
    return on_hosts(os.environ["NODES"], arguments[start:])


def scontrol():
    pass


def kubectl():
    job = json.loads(text)["items"][1]["spec"]
    (container,) = job["template"]["spec"]["containers"]

    def expanded(match):
        return os.environ.get(match[1], match[0]) if match[1] else "$"

    command = [re.sub(r"\$\$|\$\((\w+)\)", expanded, word) for word in container["command"]]
    on_hosts(job["completions"], command, lambda i: {"JOB_COMPLETION_INDEX": i})


def python():
    if arguments[0] == "-c":
        return print("/shipped gin")
    earlier = calls.read_text().count('{"program": "python"') - 1
    return int([*os.environ["STATUSES"].split()[earlier:], 0][0])


sys.exit(globals()[program]())
