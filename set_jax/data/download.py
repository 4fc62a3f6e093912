"""Finds data files: in `$SET_JAX_DATA_DIR`, or else in a cache filled from pinned addresses."""

import hashlib
import logging
import os
import tempfile
from pathlib import Path, PurePosixPath
from typing import NamedTuple

import platformdirs

from set_jax.errors import InputError

DATA_DIR_VARIABLE = "SET_JAX_DATA_DIR"
TIMEOUT_SECONDS = 20.0
MAX_DOWNLOAD_BYTES = 100_000_000

logger = logging.getLogger(__name__)


class Pinned(NamedTuple):
    url: str
    sha256: str


_ALLENAI = "https://raw.githubusercontent.com/allenai"
_LEADERBOARD = (
    f"{_ALLENAI}/aristo-leaderboard/60d5be31b5a7d36f29d13223ece29a8d2bfa8b5f/propara/data"
)
_SENTENCE_LEVEL = f"{_ALLENAI}/propara/51a3cccbedcbe5f92276f9925e0ce1e6ec4247bb/tests/fixtures/eval"
_LEXIS = "https://raw.githubusercontent.com/ghamzak/Lexis/252a50067ea3401eb777f9d071fc44a7770abcfa"

PINNED_FILES = {
    "propara/train/answers.tsv": Pinned(
        f"{_LEADERBOARD}/train/answers.tsv",
        "2f2b014aa071583f9180cd8487c855438821abe1c9aae5474ac685854934e8cd",
    ),
    "propara/train/sentences.tsv": Pinned(
        f"{_LEADERBOARD}/train/sentences.tsv",
        "e14ff5f915ced3c5cf068262050e8cd4b830e137129d452dd40b406fa6f03888",
    ),
    "propara/dev/answers.tsv": Pinned(
        f"{_LEADERBOARD}/dev/answers.tsv",
        "a496afe5bb2b81ad79b0da7a935f81d5d0a6b4cefc89d865ba09fece38a30217",
    ),
    "propara/dev/sentences.tsv": Pinned(
        f"{_LEADERBOARD}/dev/sentences.tsv",
        "088906d9f64ce15513350b6985d1e843282928ce1eb17737b205883d7a4cabb1",
    ),
    "propara/test/answers.tsv": Pinned(
        f"{_LEADERBOARD}/test/answers.tsv",
        "cf1a71f38ccad7609e54b1dcf5cbc6e342ea3d2513490c0c09883d5bd80625d6",
    ),
    "propara/test/sentences.tsv": Pinned(
        f"{_LEADERBOARD}/test/sentences.tsv",
        "87787ef5fa5d0c3825e428c55e2d3af246a0146a546e7883559f5a2c7f4377e3",
    ),
    "propara/sentence_level/all-moves.full-grid.tsv": Pinned(
        f"{_SENTENCE_LEVEL}/all-moves.full-grid.tsv",
        "e63756780089b447d19c852592fd765e4c653d5e87888b5c356531f4b59391c6",
    ),
    "propara/sentence_level/gold_labels.test.tsv": Pinned(
        f"{_SENTENCE_LEVEL}/gold_labels.test.tsv",
        "147f59123caad94f19f84f1eb97af1cc5c5cc7b11a19bd6c9fb149ebfcc595a1",
    ),
    "propara/sentence_level/para_id.test.txt": Pinned(
        f"{_SENTENCE_LEVEL}/para_id.test.txt",
        "bd6e267b40046ed64d0d252d2f71bf60b9d7634c6f7b900eae6b157ff4f3bfb2",
    ),
    "recipes/npn/dev2.pickle": Pinned(
        f"{_LEXIS}/data/recipes/dev2.pickle",
        "aa6ae15fbb1d6c0efde1e5147be13da3b0e8666149c756af2d2e6e4f12f3dde5",
    ),
    "recipes/npn/test2.pickle": Pinned(
        f"{_LEXIS}/data/recipes/test2.pickle",
        "76c6f4fd0123dcf9e5dbff0950823a965d9f4bdabdc3f8ecf7ac55264de1187c",
    ),
}


def data_file(relative: str) -> Path:
    """The local path of a data file such as `propara/dev/answers.tsv`, downloaded if need be."""
    path = _data_folder() / relative
    if os.environ.get(DATA_DIR_VARIABLE):
        if not local_file(relative):
            origin = f" from {PINNED_FILES[relative].url}" if relative in PINNED_FILES else ""
            fix = f"put the file there{origin}, or unset {DATA_DIR_VARIABLE} to download it"
            raise InputError(f"not found; {fix}", path)
        return path
    pinned = PINNED_FILES[relative]
    try:
        if not (path.is_file() and _sha256(path.read_bytes()) == pinned.sha256):
            _write_atomically(path, _download(pinned))
    except OSError as error:
        cause = f"could not download {relative}: {error}\n{_manual_instructions(relative)}"
        raise InputError(cause) from None
    return path


def local_file(relative: str) -> Path | None:
    """A data file that is never downloaded, if the user has put it beside the others."""
    path = _data_folder() / relative
    # Path.is_file raises on an unreadable folder.
    return path if os.path.isfile(path) else None  # noqa: PTH113


def _data_folder() -> Path:
    return Path(os.environ.get(DATA_DIR_VARIABLE) or cache_folder()).expanduser()


def cache_folder() -> Path:
    return platformdirs.user_cache_path("set-jax") / "data"


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _download(pinned: Pinned) -> bytes:
    # Imported here because they are slow to load, and only the first run needs them.
    from http.client import HTTPException
    from urllib.request import urlopen

    logger.info("Downloading %s", pinned.url)
    try:
        with urlopen(pinned.url, timeout=TIMEOUT_SECONDS) as response:
            content = response.read(MAX_DOWNLOAD_BYTES)
    except HTTPException as error:
        raise OSError(f"broken reply ({error!r})") from error
    if (digest := _sha256(content)) != pinned.sha256:
        raise OSError(f"its sha256 is {digest}, not {pinned.sha256}")
    return content


def _write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        partial = Path(scratch) / path.name
        partial.write_bytes(content)
        partial.replace(path)


def _manual_instructions(relative: str) -> str:
    """Lists the whole data set, so that one round of fetching by hand is enough."""
    dataset = PurePosixPath(relative).parts[0]
    files = [
        f"  {name}  from {pinned.url}"
        for name, pinned in PINNED_FILES.items()
        if name.startswith(f"{dataset}/")
    ]
    heading = f"Put these files in {cache_folder()}, or in a folder named by {DATA_DIR_VARIABLE}:"
    return "\n".join([heading, *files])
