"""Labelled data sets by name: `propara`, `recipes`, or JSON Lines in a folder or one file."""

from pathlib import Path

from set_jax.data import jsonl, propara, recipes, rows
from set_jax.errors import InputError
from set_jax.procedure import PROPARA, Grid, Row, Scheme

BUILT_IN = ("propara", "recipes")
_SPLIT_NAMES = {"train": ("train",), "dev": ("dev", "validation"), "test": ("test",)}
_ENOUGH_TO_SPARE = 50


def canonical_split(split: str) -> str:
    for canonical, names in _SPLIT_NAMES.items():
        if split in names:
            return canonical
    raise InputError(f"there is no split {split!r}; use train, dev (or validation) or test")


def load(dataset: str, split: str) -> list[Grid]:
    split = canonical_split(split)
    if dataset == "propara":
        return propara.load(split)
    if dataset == "recipes":
        return recipes.load(split)
    if Path(dataset).is_file():
        return _share(_read(Path(dataset), None), split, dataset)
    path, train = _split_file(Path(dataset), split), Path(dataset, "train.jsonl")
    # A small split may not show its scheme, and then has that of the training set.
    scheme = jsonl.shown_scheme(path) or (jsonl.shown_scheme(train) if train.is_file() else None)
    return _read(path, scheme or PROPARA)


def _share(grids: list[Grid], split: str, source: str) -> list[Grid]:
    """A lone file gives every tenth procedure to dev, if it has enough to spare any."""
    if split == "test":
        raise InputError("is one file, and so has only the splits train and dev", source)
    if len(grids) < _ENOUGH_TO_SPARE:
        return grids
    return [grid for n, grid in enumerate(grids, 1) if (n % 10 == 0) == (split == "dev")]


def _read(path: Path, scheme: Scheme | None) -> list[Grid]:
    grids: dict[str, Grid] = {}
    for grid in jsonl.read_grids(path, scheme):
        if earlier := grids.get(grid.procedure.id):
            raise grid.procedure.error(f"repeats the id of {earlier.procedure.source}")
        grids[grid.procedure.id] = grid
    return list(grids.values())


def answers(dataset: str, split: str) -> list[Row]:
    """The rows that predictions for a split are scored against."""
    if dataset == "propara":
        return propara.answers(canonical_split(split))
    return [row for grid in load(dataset, split) for row in grid.rows()]


def read_predictions(path: Path, dataset: str) -> list[Row]:
    """Rows to score, from our JSON Lines or from the six-column format."""
    if path.suffix.lower() == ".jsonl":
        return [row for grid in jsonl.read_grids(path) for row in grid.rows()]
    is_propara = dataset == "propara"
    return rows.read_rows(path, integer_ids=is_propara, scheme=PROPARA if is_propara else None)


def has_split(dataset: str, split: str) -> bool:
    if Path(dataset).is_file():
        return canonical_split(split) != "test"
    files = (Path(dataset, f"{name}.jsonl") for name in _SPLIT_NAMES[canonical_split(split)])
    return dataset in BUILT_IN or any(file.exists() for file in files)


def has_sentence_level(dataset: str, split: str) -> bool:
    """Only ProPara's test split has the extra labels that the sentence-level metric needs."""
    return (dataset, canonical_split(split)) == ("propara", "test")


def holds(dataset: str, path: Path) -> bool:
    """Whether the path is one of the data set's labelled files."""
    splits = (Path(dataset, f"{name}.jsonl") for names in _SPLIT_NAMES.values() for name in names)
    files = Path(dataset), *splits
    return path.exists() and any(file.is_file() and file.samefile(path) for file in files)


def _split_file(folder: Path, split: str) -> Path:
    if not folder.is_dir():
        raise InputError(
            "is not a data set; give `propara`, `recipes`, or a file or folder of JSON Lines",
            folder,
        )
    names = [f"{name}.jsonl" for name in _SPLIT_NAMES[split]]
    found = [name for name in names if (folder / name).exists()]
    if not found:
        raise InputError(f"has no {' or '.join(names)}", folder)
    if len(found) > 1:
        raise InputError(f"has both {' and '.join(found)}, which name one split; keep one", folder)
    return folder / found[0]
