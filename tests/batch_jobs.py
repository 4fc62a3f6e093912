"""Batch jobs around a stand-in for a model, so that they start fast enough to kill many times."""

import json
import sys
import time
from pathlib import Path

from set_jax.data import sources
from set_jax.inference import batch, parts
from set_jax.procedure import Grid, Track


class Echo:
    """Puts each entity in a place named after its procedure."""

    chunk_size = 16

    def __init__(self, seconds=0.0):
        self.seen, self._seconds = [], seconds

    def track_all(self, procedures):
        time.sleep(self._seconds)
        for each in procedures:
            if "Refuse." in each.steps:
                raise each.error("is too long for the model")
        self.seen += [each.id for each in procedures]
        for each in procedures:
            yield Grid(each, (Track("tea", ("move",), ("?", f"pot {each.id}")),))


def write_corpus(path, count, bad=None):
    """`bad` has the lines that take the place of good ones, by index."""
    good = (json.dumps({"id": n, "steps": ["Pour."], "entities": ["tea"]}) for n in range(count))
    path.write_text("".join((bad or {}).get(n, line) + "\n" for n, line in enumerate(good)))
    return path


def run_job(corpus, output, shard="0/1", tracker=None, model="echo", entities=None):
    documents, share = sources.find([corpus], output=output), parts.Shard.parse(shard)
    return batch.run(
        documents, output, share, entities, {"model": model}, lambda: tracker or Echo()
    )


def parts_of(folder):
    """The content of each part, in order."""
    paths = sorted(folder.glob("part-*"), key=str) if folder.is_dir() else []
    return {path.name: path.read_text() for path in paths}


def lines_of(folder):
    return [json.loads(line) for part in parts_of(folder).values() for line in part.splitlines()]


if __name__ == "__main__":
    print("started", flush=True)
    run_job(Path(sys.argv[1]), Path(sys.argv[2]), tracker=Echo(0.004))
