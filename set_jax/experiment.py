"""An experiment's settings: gin macros, read without gin's global state and checked by type.

`gin/defaults.gin` gives each setting its meaning and its default.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from tokenize import TokenError
from typing import Annotated, Any, Literal, NamedTuple

import gin.config_parser as config_parser
import msgspec

from set_jax.errors import InputError
from set_jax.t5.config import Architecture, Precision

Count = Annotated[int, msgspec.Meta(ge=1)]
Amount = Annotated[float, msgspec.Meta(ge=0, le=1e30)]  # Gin cannot write infinity.
Fraction = Annotated[float, msgspec.Meta(ge=0, lt=1)]

BUILT_IN_VECTORS = ("static", "contextual")  # Any other WORD_VECTORS is a file.
_MODULES = "MIXTURE_OR_TASK_MODULE"
_PACKAGE = Path(__file__).parent
# Inside the installed package, and beside it in a checkout.
SHIPPED = _PACKAGE / "gin" if (_PACKAGE / "gin").is_dir() else _PACKAGE.parent / "gin"


class Experiment(msgspec.Struct, frozen=True, rename=str.upper):
    method: Literal["set", "grid", "ien"]
    dataset: str
    pretrained: str
    initial_checkpoint_path: str | None
    start_from: str | None
    random_architecture: Architecture | None
    input_length: Count
    target_length: Count

    prompts: Literal["paper", "code", "quoted", "step", "process"]
    num_states: Literal[5, 6]
    location_examples: Literal["all", "asked"]
    decoding: Literal["best", "raw", "rules", "crf", "mention", "likeliest", "risk"]

    entities_per_pass: Count | None
    adapter_rank: Count | None
    chain_loss: Annotated[float, msgspec.Meta(ge=0, le=1)]
    augment: bool
    members: Count

    network: Literal["ien", "parallel", "no_l2e", "ncet"]
    word_vectors: str
    hidden_size: Annotated[int, msgspec.Meta(ge=4, multiple_of=4)]

    mixture_or_task_name: str | None
    mixture_or_task_module: str | tuple[str, ...] | None
    truncate: bool

    teacher: str | None
    unlabelled: str | None

    epochs: Count
    train_steps: Count | None
    batch_size: Count
    learning_rate: Amount
    schedule: Literal["constant", "linear", "plateau"]
    warmup_steps: Annotated[int, msgspec.Meta(ge=0)]
    adam_b1: Fraction
    adam_b2: Fraction
    adam_epsilon: Amount
    weight_decay: Amount
    clip_norm: Annotated[float, msgspec.Meta(gt=0, le=1e30)] | None
    dropout_rate: Fraction
    random_seed: Annotated[int, msgspec.Meta(ge=0, lt=2**31)]

    dtype: Precision
    int8: bool
    microbatches: Count
    remat: bool
    fsdp_shards: Count | None
    tensor_shards: Count
    eval_period: Count | None
    checkpoint_period: Count | None
    log_period: Count

    def macros(self) -> dict[str, Any]:
        return msgspec.to_builtins(self)

    def gin(self) -> str:
        return "".join(f"{name} = {value!r}\n" for name, value in self.macros().items())

    def task_modules(self) -> tuple[str, ...]:
        modules = self.mixture_or_task_module or ()
        return (modules,) if isinstance(modules, str) else modules


NAMES = Experiment.__struct_encode_fields__
# The settings that decide what SET's questions say and what tokens they become.
QUESTIONS = (
    *("DATASET", "MIXTURE_OR_TASK_NAME", "PRETRAINED", "INPUT_LENGTH", "TARGET_LENGTH"),
    *("PROMPTS", "NUM_STATES", "LOCATION_EXAMPLES"),
)

# The settings and decodings that only one method reads. The others refuse them.
_OWNERS = {
    **dict.fromkeys(("PROMPTS", "NUM_STATES", "LOCATION_EXAMPLES", "TARGET_LENGTH"), "set"),
    **dict.fromkeys(("MIXTURE_OR_TASK_NAME", "TRUNCATE"), "set"),
    **dict.fromkeys(("raw", "rules", "crf", "mention"), "set"),
    **dict.fromkeys(("ENTITIES_PER_PASS", "ADAPTER_RANK", "CHAIN_LOSS", "AUGMENT"), "grid"),
    **dict.fromkeys(("MEMBERS", "likeliest", "risk"), "grid"),
    **dict.fromkeys(("NETWORK", "WORD_VECTORS", "HIDDEN_SIZE"), "ien"),
}


class Binding(NamedTuple):
    value: Any
    source: Path | str
    line: int | None = None


class _Reference(NamedTuple):
    name: str


class _MacrosOnly(config_parser.ParserDelegate):
    def configurable_reference(self, scoped_configurable_name: str, evaluate: bool) -> _Reference:
        return _Reference(f"@{scoped_configurable_name}")

    def macro(self, macro_name: str) -> _Reference:
        return _Reference(macro_name)


def load(
    files: Iterable[str | Path],
    overrides: Mapping[str, Any] | None = None,
    search_paths: Sequence[Path] = (),
) -> Experiment:
    """Reads the defaults, then each file, then the overrides; the last binding of a name wins."""
    bindings: dict[str, Binding] = {}
    _read(SHIPPED / "defaults.gin", (), bindings, ())
    defaults = dict(bindings)
    for file in files:
        _read(_find(file, [Path(), *search_paths]), search_paths, bindings, ())
    for name, value in (overrides or {}).items():
        bindings[name] = Binding(value, f"--gin.{name}")
    types = {field.encode_name: field.type for field in msgspec.structs.fields(Experiment)}
    for name, binding in bindings.items():
        if name not in types:
            cause = f"there is no setting {name}{_suggestion(name.upper(), types)}"
            raise InputError(cause, binding.source, binding.line)
    values = {name: _checked(name, types[name], bindings) for name in types}
    method = values["METHOD"]
    for name, value in values.items():
        owner = _OWNERS.get(value if name == "DECODING" else name, method)
        if owner != method and value != defaults[name].value:
            cause = f"{name} = {value!r} is for METHOD {owner!r}, not {method!r}"
            raise InputError(cause, *bindings[name][1:])
    if (values["PROMPTS"], values["LOCATION_EXAMPLES"]) == ("process", "asked"):
        cause = "PROMPTS = 'process' writes every location at once; LOCATION_EXAMPLES must be 'all'"
        raise InputError(cause, *bindings["LOCATION_EXAMPLES"][1:])
    vectors = values["WORD_VECTORS"]
    if vectors not in BUILT_IN_VECTORS and not Path(vectors).suffix:
        cause = f"WORD_VECTORS cannot be {vectors!r}: use 'static', 'contextual' or a .vec file"
        raise InputError(cause, *bindings["WORD_VECTORS"][1:])
    if values["UNLABELLED"] and not values["TEACHER"]:
        raise InputError("UNLABELLED needs a TEACHER to label it", *bindings["UNLABELLED"][1:])
    if values["MIXTURE_OR_TASK_NAME"] and values["TEACHER"]:
        raise InputError("a TEACHER's labels cannot join a mixture", *bindings["TEACHER"][1:])
    return Experiment(*(values | _implied(values)).values())


def t5x_macros(config: str, source: Path | str) -> dict[str, Any]:
    """The macros in a whole T5X configuration, as gin prints it, whatever else it binds."""
    macros = {s.selector: s.value for s in _statements(config, source) if _is_macro(s)}
    for _ in range(len(macros)):  # Enough rounds for the longest chain of references.
        macros = {
            name: macros.get(value.name, value) if isinstance(value, _Reference) else value
            for name, value in macros.items()
        }
    return macros


def parse_value(text: str) -> Any:
    """The value of `--gin.NAME=text`. Quotes around a string are optional."""
    try:
        (statement,) = config_parser.ConfigParser(f"NAME = {text}", _MacrosOnly())
    except (SyntaxError, TokenError, TypeError, ValueError):
        return text
    return statement.value


def _implied(values: Mapping[str, Any]) -> dict[str, Any]:
    """A local checkpoint is opened as any PRETRAINED is, and a built-in task brings its DATASET."""
    implied: dict[str, Any] = {}
    if (path := values["INITIAL_CHECKPOINT_PATH"]) and "://" not in path:
        implied = dict.fromkeys(("RANDOM_ARCHITECTURE", "INITIAL_CHECKPOINT_PATH"))
        implied["PRETRAINED"] = str(Path(path).expanduser().absolute())
    task = re.fullmatch(
        r"(propara|recipes)(_state|_location)?", values["MIXTURE_OR_TASK_NAME"] or ""
    )
    if task and values["DATASET"] in ("propara", "recipes"):
        implied["DATASET"] = task[1]
    return implied


def _checked(name: str, kind: Any, bindings: Mapping[str, Binding]) -> Any:
    value, source, line = bindings[name]
    followed = {name}
    while isinstance(value, _Reference):
        if value.name.startswith("@"):
            raise InputError(f"{value.name} is not a plain value", source, line)
        if value.name not in bindings or value.name in followed:
            raise InputError(f"%{value.name} has no value", source, line)
        followed.add(value.name)
        value = bindings[value.name].value
    try:
        checked = msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        options = getattr(kind, "__args__", ()) if "Literal" in str(kind) else ()
        need = f"use one of {', '.join(map(repr, options))}" if options else error
        raise InputError(f"{name} cannot be {value!r}: {need}", source, line) from error
    for key in value if isinstance(value, dict) else ():
        if not hasattr(checked, key):
            raise InputError(f"{name} has no entry {key!r}", source, line)
    return checked


def _find(file: str | Path, folders: Sequence[Path], *included_at: Any) -> Path:
    for folder in (*folders, SHIPPED):
        if (folder / file).is_file():
            return folder / file
    shipped = [path.name for path in SHIPPED.glob("*.gin")]
    raise InputError(
        f"{file}: no such gin file{_suggestion(Path(file).name, shipped)}", *included_at
    )


def _read(
    path: Path, search_paths: Sequence[Path], bindings: dict[str, Binding], within: tuple[Path, ...]
) -> None:
    if path.resolve() in within:
        raise InputError("the file includes itself", path)
    try:
        statements = _statements(path.read_text("utf-8-sig"), path)
    except (OSError, UnicodeError) as error:
        raise InputError(f"cannot be read as gin: {error}", path) from error
    for statement in statements:
        line = statement.location.line_num
        if isinstance(statement, config_parser.IncludeStatement):
            if not statement.filename.startswith("t5x/"):  # Wiring that only T5X reads.
                included = _find(statement.filename, [path.parent, *search_paths], path, line)
                _read(included, search_paths, bindings, (*within, path.resolve()))
        elif _is_macro(statement):
            bindings[statement.selector] = Binding(statement.value, path, line)
        elif not isinstance(statement, config_parser.ImportStatement):
            raise InputError(
                "only macros (NAME = value), includes and imports are read", path, line
            )
        elif not statement.module.startswith("__gin__"):  # As in T5X, a module that adds tasks.
            earlier = bindings[_MODULES].value or ()
            modules = (earlier,) if isinstance(earlier, str) else earlier
            bindings[_MODULES] = Binding((*modules, statement.module), path, line)


def _statements(text: str, source: Path | str) -> list[Any]:
    try:
        return list(config_parser.ConfigParser(text, _MacrosOnly()))
    except SyntaxError as error:
        cause = re.sub(r"\s+", " ", error.msg)
        raise InputError(f"not valid gin: {cause}", source, error.lineno) from error
    except TokenError as error:
        cause, (line, _) = error.args
        raise InputError(f"not valid gin: {cause}", source, line) from error
    except TypeError as error:
        raise InputError(f"cannot be read as gin: {error}", source) from error


def _is_macro(statement: Any) -> bool:
    is_binding = isinstance(statement, config_parser.BindingStatement)
    return is_binding and not (statement.arg_name or statement.scope)


def _suggestion(name: str, known: Iterable[str]) -> str:
    return "".join(f"; did you mean {match}?" for match in get_close_matches(name, known, n=1))
