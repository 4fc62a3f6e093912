"""Asks a model the "Where is X?" questions of bAbI's tasks 1 and 2 (Weston et al., 2015).

python -m benchmarks.babi MODEL qa1_single-supporting-fact_test.txt [STORIES]
"""

import re
import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

import numpy as np

from set_jax import Procedure, Tracker

Question = tuple[str, int, str]  # The entity, the number of steps so far, and the answer.


def stories(path: Path) -> Iterator[tuple[Procedure, list[Question]]]:
    for number, story in enumerate(re.split(r"\n(?=1 )", path.read_text("utf-8").strip())):
        steps: list[str] = []
        questions: list[Question] = []
        for line in story.splitlines():
            if asked := re.match(r"\d+ Where is (?:the )?(\w+)\? *[\t|](\w+)", line):
                questions.append((asked[1], len(steps), asked[2]))
            else:
                steps.append(line.partition(" ")[2])
        entities = tuple(dict.fromkeys(entity for entity, _, _ in questions))
        yield Procedure(str(number), tuple(steps), entities), questions


def main(model: str, path: str, count: str | None = None) -> None:
    procedures, questions = zip(
        *islice(stories(Path(path)), int(count) if count else None), strict=True
    )
    shares = [
        np.mean([grid[entity].locations[step].lower() == answer for entity, step, answer in own])
        for grid, own in zip(Tracker.load(model).track_all(procedures), questions, strict=True)
    ]
    margin = 1.96 * np.std(shares, ddof=1) / len(shares) ** 0.5
    print(f"{len(shares)} stories: {np.mean(shares):.1%} right, ±{margin:.1%}")


if __name__ == "__main__":
    main(*sys.argv[1:])
