"""What each host runs, as shell text, whatever the cluster."""

import shlex
import signal
from typing import NamedTuple

KINDS = ("train", "track", "t5x-train", "t5x-infer")
# Of `set-jax train` once it has saved, and of any program that the signal simply ends.
PREEMPTED = 128 + signal.SIGTERM
_PRINT_GIN_FOLDER = "from set_jax.experiment import SHIPPED; print(SHIPPED)"


class Job(NamedTuple):
    kind: str
    arguments: list[str]
    hosts: int
    workdir: str
    python: str
    t5x: str | None
    env: list[str]

    @property
    def is_t5x(self) -> bool:
        return self.kind.startswith("t5x-")

    @property
    def is_sharded(self) -> bool:
        """Whether each host does its share alone, rather than all working as one."""
        return not self.kind.endswith("train")

    def setup(self, *variables: str, gpus: int = 0) -> str:
        if gpus and not self.is_sharded:  # Under Slurm, JAX would give a process only one.
            variables += (f"JAX_LOCAL_DEVICE_IDS={','.join(map(str, range(gpus)))}",)
        lines = [f"cd {shlex.quote(self.workdir)} || exit 2"]
        lines += [f"export {shlex.quote(each)}" for each in (*variables, *self.env)]
        if self.is_t5x:
            folder = shlex.quote(str(self.t5x))
            lines += [
                f'export PYTHONPATH={folder}"${{PYTHONPATH:+:$PYTHONPATH}}"',
                f"gin=$({shlex.join([self.python, '-c', _PRINT_GIN_FOLDER])}) || exit 2",
            ]
        return "\n".join(lines)

    def command(self, index: str, coordinator: str | None = None) -> str:
        """`index` is shell text for the host's number. With no coordinator, JAX finds the peers."""
        if self.is_t5x:
            script = f"{self.t5x}/t5x/{self.kind.removeprefix('t5x-')}.py"
            words = [shlex.join([self.python, script]), '--gin_search_paths=".,$gin"']
        else:
            words = [shlex.join([self.python, "-m", "set_jax", self.kind])]
        if self.hosts > 1:
            words += self._host_flags(index, coordinator)
        return " ".join([*words, *map(shlex.quote, self.arguments)])

    def _host_flags(self, index: str, coordinator: str | None) -> list[str]:
        if self.kind == "track":
            return [f'--shard="{index}/{self.hosts}"']
        if self.kind == "t5x-infer":
            return [f'--shard_id="{index}"', f"--gin.infer.num_shards={self.hosts}"]
        flags = ["--multiprocess_gpu" if self.is_t5x else "--multihost"]  # Both suit TPUs too.
        if coordinator:
            flags += [f"--coordinator_address={coordinator}", f"--process_count={self.hosts}"]
            flags += [f'--process_index="{index}"']
        return flags


def fed(command: list[str], text: str) -> str:
    """Shell text that gives a command this very text as its input."""
    end = "END"
    while end in text:
        end += "_"
    return f"{shlex.join(command)} <<'{end}'\n{text}\n{end}\n"
