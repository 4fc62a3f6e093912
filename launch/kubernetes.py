"""An indexed Kubernetes job, with or without GPUs."""

import json
from argparse import Namespace
from typing import Any

from launch.job import PREEMPTED, Job, fed

TOOL = "kubectl"
MOUNT = "/data"
PORT = 8476
RETRIES = 3  # Of each host, after a crash. Preemptions are not counted.
NOTICE_SECONDS = 300  # Before a pod is killed, to save in.


def script(job: Job, options: Namespace) -> str:
    metadata = {"name": options.name}
    # Gives pod 0 the address NAME-0.NAME, even before it is ready.
    service = {
        "clusterIP": "None",
        "publishNotReadyAddresses": True,
        "selector": {"batch.kubernetes.io/job-name": options.name},
    }
    items = [
        {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": service},
        {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": _job(job, options)},
    ]
    manifest = json.dumps({"apiVersion": "v1", "kind": "List", "items": items}, indent=2)
    return fed([TOOL, "create", *options.flag, "--filename=-"], manifest)


def _job(job: Job, options: Namespace) -> dict[str, Any]:
    def on_exit(action: str, *statuses: int) -> dict[str, Any]:
        return {"action": action, "onExitCodes": {"operator": "In", "values": statuses}}

    if job.is_sharded:  # The other shards go on. From `track`, 1 means done, with bad records.
        retries = {"backoffLimitPerIndex": RETRIES}
        refusal = on_exit("FailIndex", *[1] * (job.kind == "track"), 2)
    else:
        retries, refusal = {"backoffLimit": RETRIES * job.hosts}, on_exit("FailJob", 2)
    evicted = {"type": "DisruptionTarget", "status": "True"}
    rules = [{"action": "Ignore", "onPodConditions": [evicted]}, on_exit("Ignore", PREEMPTED)]
    return {
        "completionMode": "Indexed",
        "completions": job.hosts,
        "parallelism": job.hosts,
        **retries,
        "podFailurePolicy": {"rules": [*rules, refusal]},
        "template": {"spec": _pod(job, options)},
    }


def _pod(job: Job, options: Namespace) -> dict[str, Any]:
    command = job.command("$JOB_COMPLETION_INDEX", f"{options.name}-0.{options.name}:{PORT}")
    shell = f"{job.setup(gpus=options.gpus)}\nexec {command}"
    container = {
        "name": "main",
        "image": options.image,
        "workingDir": MOUNT,
        "command": ["/bin/sh", "-c", shell.replace("$", "$$")],  # Kubernetes expands $(NAME).
        "resources": {
            "requests": {"cpu": str(options.cpus), "memory": options.memory},
            "limits": {"nvidia.com/gpu": str(options.gpus)} if options.gpus else {},
        },
        "volumeMounts": [
            {"name": "data", "mountPath": MOUNT},
            {"name": "memory", "mountPath": "/dev/shm"},  # NCCL needs more than the default.
        ],
    }
    return {
        "restartPolicy": "Never",
        "subdomain": options.name,
        "terminationGracePeriodSeconds": NOTICE_SECONDS,
        "containers": [container],
        "volumes": [
            {"name": "data", "persistentVolumeClaim": {"claimName": options.volume}},
            {"name": "memory", "emptyDir": {"medium": "Memory"}},
        ],
    }
