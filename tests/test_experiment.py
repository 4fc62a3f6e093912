import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tiny_runs import ARCHITECTURE, tiny_experiment

from set_jax.errors import InputError
from set_jax.experiment import SHIPPED, load, parse_value

SIZES = ("tiny", "small", "base", "large", "3b", "11b")


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="module")
def scratch(tmp_path_factory):
    return tmp_path_factory.mktemp("gin") / "scratch.gin"


def write(path, *lines):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines), "utf-8")
    return path


def test_every_size_is_shipped_with_a_model_of_its_own():
    assert len({load([f"propara_{size}.gin"]).gin() for size in SIZES}) == len(SIZES)


@pytest.mark.parametrize("name", sorted(path.name for path in SHIPPED.glob("*.gin")))
def test_a_shipped_file_loads_by_name_from_any_folder_and_round_trips(folder, name):
    experiment = load([name])
    assert load([write(folder / "resolved.gin", experiment.gin())]) == experiment
    assert "gs://" not in (SHIPPED / name).read_text() + experiment.gin()


@given(
    st.text(st.characters(codec="utf-8")),
    st.floats(0, 1e6),
    st.none() | st.integers(1, 10**9),
    st.booleans(),
)
def test_the_resolved_gin_gives_back_any_settings(scratch, dataset, rate, steps, remat):
    experiment = tiny_experiment(
        DATASET=dataset, LEARNING_RATE=rate, TRAIN_STEPS=steps, REMAT=remat
    )
    assert load([write(scratch, experiment.gin())]) == experiment


def test_the_last_binding_wins_among_includes_files_and_overrides(folder):
    write(folder / "deep/base.gin", "EPOCHS = 7", "BATCH_SIZE = 2", "LOG_PERIOD = 2")
    write(folder / "deep/a.gin", "EPOCHS = 1", "include 'base.gin'", "BATCH_SIZE = 3")
    write(folder / "b.gin", "LOG_PERIOD = 4", "WARMUP_STEPS = 4")
    found = load(["deep/a.gin", "b.gin"], {"WARMUP_STEPS": 5})
    assert found == msgspec.structs.replace(
        load([]), epochs=7, batch_size=3, log_period=4, warmup_steps=5
    )


def test_files_are_looked_for_here_then_on_the_search_path_then_among_ours(folder):
    def epochs():
        return load(["propara_base.gin"], search_paths=[folder / "more"]).epochs

    assert epochs() == load([]).epochs
    write(folder / "more/propara_base.gin", "EPOCHS = 71")
    assert epochs() == 71
    write(folder / "propara_base.gin", "EPOCHS = 72")
    assert epochs() == 72


def test_wiring_for_t5x_is_passed_over(folder):
    write(folder / "t5x/finetune.gin", "import tensorflow", "train.model = @Model()")
    assert load([write(folder / "a.gin", "include 't5x/finetune.gin'", "EPOCHS = 9")]).epochs == 9


def test_a_macro_stands_for_the_last_value_of_its_name(folder):
    file = write(folder / "a.gin", "EVAL_PERIOD = %LOG_PERIOD", "LOG_PERIOD = %EPOCHS")
    found = load([file], {"EPOCHS": 11, "BATCH_SIZE": parse_value("%EVAL_PERIOD")})
    assert (found.eval_period, found.log_period, found.batch_size) == (11, 11, 11)


def test_a_file_from_a_windows_editor_loads(folder):
    (folder / "a.gin").write_bytes("\ufeffEPOCHS = 9\r\nDATASET = 'café'".encode())
    assert (load(["a.gin"]).epochs, load(["a.gin"]).dataset) == (9, "café")


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("3", 3),
        ("1e-4", 1e-4),
        ("None", None),
        ("True", True),
        ("{'width': 16}", {"width": 16}),
        ("'a b'", "a b"),
        ('"3"', "3"),
        *[
            (text, text)
            for text in ("float32", "/my data", "../data", "a/b-c@1f", "2024-runs", "it's", "(a")
        ],
    ],
)
def test_a_flag_is_a_gin_value_or_else_a_string(text, value):
    assert parse_value(text) == value


def architecture(**changes):
    return f"RANDOM_ARCHITECTURE = {ARCHITECTURE | changes}"


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("LERNING_RATE = 0.1", "no setting LERNING_RATE; did you mean LEARNING_RATE?"),
        ("epochs = 1", "did you mean EPOCHS?"),
        ("EPOCHS = 'many'", "EPOCHS cannot be 'many'"),
        ("EPOCHS = 1.5", "EPOCHS cannot be 1.5"),
        ("EPOCHS = True", "EPOCHS cannot be True"),
        ("TRAIN_STEPS = 0", "TRAIN_STEPS cannot be 0"),
        ("DROPOUT_RATE = 1", "DROPOUT_RATE cannot be 1"),
        ("LEARNING_RATE = -1e-4", "LEARNING_RATE cannot be -0.0001"),
        ("DTYPE = 'float16'", "use one of 'bfloat16', 'float32'"),
        ("EPOCHS = %NOTHING", "%NOTHING has no value"),
        ("EPOCHS = %EPOCHS", "%EPOCHS has no value"),
        ("EPOCHS 3", "not valid gin"),
        ("DTYPE = float32", "not valid gin"),
        ("DTYPE = 'float32", "gin"),
        ("EPOCHS = @count()", "@count is not a plain value"),
        ("train.epochs = 3", "only macros"),
        ("eval/EPOCHS = 3", ""),
        ("CLIP_NORM = 1e999", "CLIP_NORM cannot be inf"),
        ("include 'default.gin'", "did you mean defaults.gin?"),
        ("RANDOM_ARCHITECTURE = {'width': 16}", "heads"),
        pytest.param(architecture(gated=True), "gated", id="a misspelt size"),
        pytest.param(architecture(heads=0), "heads", id="no heads"),
    ],
)
def test_a_bad_line_is_refused_by_file_and_line(folder, line, cause):
    file = write(folder / "bad.gin", "# A comment.", "BATCH_SIZE = 4", line)
    with pytest.raises(InputError) as raised:
        load([file])
    assert str(raised.value).startswith(f"{file}:3: ")
    assert cause in str(raised.value)
    assert "\n" not in str(raised.value)


@pytest.mark.parametrize(
    "content", [b"EPOCHS = (1,\n", b"\xff\xfeE\0", b"EPOCHS = \0", b"EPOCHS = {[1]: 2}"]
)
def test_an_unreadable_file_is_refused_by_name(folder, content):
    (folder / "bad.gin").write_bytes(content)
    with pytest.raises(InputError, match=r"^bad\.gin.*gin"):
        load(["bad.gin"])


def test_files_that_include_each_other_are_refused(folder):
    write(folder / "a.gin", "include 'b.gin'")
    write(folder / "b.gin", "include 'a.gin'")
    with pytest.raises(InputError, match="includes itself"):
        load(["a.gin"])


def test_a_misspelt_file_gets_a_suggestion():
    with pytest.raises(InputError, match=r"no such gin file; did you mean propara_small\.gin\?"):
        load(["propara_smal.gin"])
