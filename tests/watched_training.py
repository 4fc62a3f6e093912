"""`set-jax`, noting the examples of each update that reach this host's devices.

As a script, it notes them in $NOTES, and sends itself $SIGNAL as update number $UPDATE begins.
"""

import json
import os
import signal
import time
from pathlib import Path

import numpy as np

from set_jax.cli.main import main
from set_jax.packing import SOURCE
from set_jax.training import loop

updates = loop.updates


def watched(notes, before=lambda _: None):
    def watch(*arguments):
        stint = arguments[-1]
        before(stint)
        tokens, segments = (
            np.concatenate([shard.data for shard in array.addressable_shards], axis=1)
            for array in (stint.batches[SOURCE][name] for name in ("tokens", "segments"))
        )
        with notes.open("a") as file:
            for offset in range(stint.size):
                rows = zip(tokens[offset], segments[offset], strict=True)
                held = [row[own == n + 1].tolist() for row, own in rows for n in range(own.max())]
                print(json.dumps([stint.first + offset, held]), file=file)
        return updates(*arguments)

    return watch


def interrupt(stint, done=[]):  # noqa: B006
    if str(len(done)) == os.environ.get("UPDATE"):
        while (awaited := os.environ.get("AWAITED")) and not Path(awaited).exists():
            time.sleep(0.1)
        signal.raise_signal(signal.Signals[os.environ["SIGNAL"]])
    done += range(stint.size)


if __name__ == "__main__":
    loop.updates = watched(Path(os.environ.get("NOTES", os.devnull)), interrupt)
    main()
