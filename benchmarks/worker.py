"""One step of the benchmark, in a process of its own: `worker FOLDER STEP [ARGUMENT...]`."""

import sys
from importlib import import_module
from pathlib import Path

from benchmarks import plan, timing
from benchmarks.contestants import CONTESTANTS
from benchmarks.plan import OURS, PARTS, Options, Work
from set_jax.errors import InputError

OPTIONS, OUTPUT = "options.json", "output.json"


def main(folder: Path, step: str, *arguments: str) -> None:
    if step == "prepare":
        from benchmarks.prepare import prepare

        prepare(plan.read(folder / OPTIONS, Options), arguments, folder)
        return
    (name,), work = arguments, plan.read(folder / plan.WORK, Work)
    module = import_module(f"benchmarks.{CONTESTANTS[name].module}")
    if step == "convert":
        (folder / module.FOLDER).mkdir()
        for part in PARTS:
            source, destination = folder / "hf" / part, folder / module.FOLDER / part
            if source.is_symlink():
                destination.symlink_to(source.readlink())
            else:
                module.convert(source, destination, work.on_cpu)
    elif step == "multiply":
        plan.write(folder / OUTPUT, timing.matrix_rate(module.multiplier, work.on_cpu))
    else:
        given = (step, work, folder) if name == OURS else (name, step, work, folder)
        plan.write(folder / OUTPUT, module.measure(*given))


if __name__ == "__main__":
    try:
        main(Path(sys.argv[1]), *sys.argv[2:])
    except InputError as error:
        sys.exit(f"error: {error}")
