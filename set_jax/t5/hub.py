"""The files of a Hugging Face model, in a folder or on the hub."""

from contextlib import suppress
from pathlib import Path

from set_jax.errors import InputError


def find(model: str, name: str) -> Path | None:
    """`model` is a folder, or `owner/model` with an optional `@revision`."""
    if (folder := Path(model)).is_dir():
        return folder / name if (folder / name).is_file() else None
    import huggingface_hub as hub

    repository, _, revision = model.partition("@")
    with suppress(OSError, ValueError):
        # What the cache knows, a file or its absence, costs no request.
        cached = hub.try_to_load_from_cache(repository, name, revision=revision or None)
        if cached is None:
            cached = hub.hf_hub_download(repository, name, revision=revision or None)
        return Path(cached) if isinstance(cached, str) else None
    return None


def file(model: str, name: str) -> Path:
    if path := find(model, name):
        return path
    raise missing(model, name)


def missing(model: str, name: str) -> InputError:
    if Path(model).is_dir():
        return InputError("no such file in the checkpoint", Path(model, name))
    if Path(model).is_file():
        return InputError("is a file; name the checkpoint's folder", model)
    if model.startswith(("/", ".", "~")):
        return InputError("no such folder of pretrained weights", model)
    if "://" in model:
        return InputError("is an address; copy the checkpoint to a local folder first", model)
    return InputError(
        f"not a folder, and {name} could not be downloaded from a Hugging Face model of that "
        "name; check the name and the connection",
        model,
    )
