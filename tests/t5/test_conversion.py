import itertools
import shutil
from dataclasses import replace

import jax
import numpy as np
import pytest
import transformers
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import load_file
from tiny_runs import EXAMPLES, PARTS, digests, flip_a_bit, run_python, tiny_experiment

from set_jax import conversion
from set_jax.methods.registry import build_method
from set_jax.t5 import t5x_arrays, t5x_checkpoint
from set_jax.t5.checkpoint import shapes_of
from set_jax.t5.config import Architecture
from set_jax.t5.pretrained import Pretrained

pytestmark = pytest.mark.usefixtures("quick_compilation")
FORMATS = ("hf", "t5x", "set-jax")
SOURCE, TARGETS = np.random.default_rng(0).integers(2, 48, (2, 2, 9))


@pytest.fixture
def convert(cli, tmp_path):
    """Converts through each format in turn, and returns the last folder."""
    numbers = itertools.count()

    def run(source, *formats):
        for to in formats:
            destination = tmp_path / f"{to} {next(numbers)}"
            code, out, err = cli("convert", source, destination, "--to", to)
            assert (code, out) == (0, ""), err
            source, run.notes = destination, err
        return source

    return run


def bits(tree):
    return jax.tree.map(lambda array: (array.shape, array.dtype.name, array.tobytes()), tree)


def load_in_transformers(folder):
    model, report = transformers.T5ForConditionalGeneration.from_pretrained(
        folder, output_loading_info=True
    )
    assert not any(report.values()), report
    return model.eval()


def test_transformers_loads_every_exported_weight_and_gives_the_same_logits(tiny, convert):
    exported = convert(tiny.folder, "t5x", "set-jax", "hf")
    assert "has no spiece.model" in convert.notes
    logits = tiny._replace(reference=load_in_transformers(exported)).reference_logits
    np.testing.assert_array_equal(logits(SOURCE, TARGETS), tiny.reference_logits(SOURCE, TARGETS))
    np.testing.assert_allclose(logits(SOURCE, TARGETS), tiny.logits(SOURCE, TARGETS), atol=1e-4)
    before, after = (load_file(f / "model.safetensors") for f in (tiny.folder, exported))
    assert bits(after) == bits(before)


@pytest.mark.parametrize("tied", [True, False])
def test_any_mix_of_tying_and_scaling_keeps_its_logits(gated, tmp_path, tied):
    architecture = replace(gated.model.architecture, tied_head=tied, scaled_output=not tied)
    params = {name: value for name, value in gated.params.items() if not tied or name != "head"}
    conversion.WRITERS["hf"](params, architecture, tmp_path)
    model = gated.model.clone(architecture=architecture)
    twins = gated._replace(reference=load_in_transformers(tmp_path), model=model, params=params)
    expected = twins.logits(SOURCE, TARGETS)
    np.testing.assert_allclose(twins.reference_logits(SOURCE, TARGETS), expected, atol=1e-4)


def test_an_orbax_checkpoint_becomes_the_arrays_of_its_native_twin(shared, convert):
    def arrays(path):
        folder = t5x_arrays.find(path)
        stored = t5x_arrays.weights(folder)
        return bits({name: t5x_arrays.load(name, stored[name], folder) for name in stored})

    fixtures = shared / "fixtures" / "t5x"
    converted = convert(fixtures / "t5_1_0_orbax", "hf", "t5x")
    assert arrays(converted) == arrays(fixtures / "t5_1_0_native")


@settings(max_examples=4)
@given(st.tuples(*[st.integers(1, 4)] * 7), st.booleans(), st.permutations(FORMATS))
def test_any_bits_survive_any_route(tmp_path_factory, sizes, original, route):
    architecture = Architecture(*sizes, not original, original, original)
    random = np.random.default_rng(0)
    params = jax.tree.map(
        lambda like: random.integers(2**32, size=like.shape, dtype=np.uint32).view(np.float32),
        shapes_of(architecture),
    )
    folder = tmp_path_factory.mktemp("route")
    conversion.WRITERS[route[0]](params, architecture, folder)
    for to in route[1:]:
        conversion.convert(str(folder), folder := tmp_path_factory.mktemp(to), to)
    assert Pretrained(str(folder)).architecture() == architecture
    assert bits(Pretrained(str(folder)).params()) == bits(params)


@pytest.mark.parametrize("route", [("hf",), ("t5x",), ("t5x", "hf"), ()], ids=str)
def test_a_trained_model_comes_back_byte_for_byte(finished_run, convert, route):
    assert digests(convert(finished_run, *route, "set-jax")) == digests(finished_run / "model")
    assert len(convert.notes.splitlines()) == 1


def test_each_exported_network_opens_in_transformers_with_its_tokenizer(finished_run, convert):
    exported = convert(finished_run / "model", "hf")
    for part in PARTS:
        embedding = load_in_transformers(exported / part).shared.weight.detach().numpy()
        stored = load_file(finished_run / "model" / f"{part}.safetensors")
        np.testing.assert_array_equal(embedding, stored["embedding"])
    tokenizer = transformers.AutoTokenizer.from_pretrained(exported / "state")
    assert tokenizer("a b c <extra_id_0>").input_ids == [3, 9, 3, 115, 3, 75, 32099, 1]


def test_a_network_that_was_trained_further_is_taken_back(finished_run, convert, cli):
    exported = convert(finished_run, "t5x")
    architecture, params = t5x_checkpoint.read(exported / "location")
    t5x_checkpoint.write(params, architecture, exported / "state" / "checkpoint_10")
    model = convert(exported, "set-jax")
    assert "the decoding was fitted to the old ones" in convert.notes
    assert digests(model)["state.safetensors"] == digests(model)["location.safetensors"]
    assert cli("track", EXAMPLES / "test.jsonl", "--model", model).code == 0


def test_a_network_that_does_not_fit_its_model_is_refused(
    finished_run, original, convert, refusal, tmp_path
):
    exported = convert(finished_run, "hf")
    shutil.copytree(original.folder, exported / "state", dirs_exist_ok=True)
    arguments = "convert", exported, tmp_path / "back", "--to=set-jax"
    assert refusal(*arguments) == f"{exported}/state: has heads 3, but the model needs 2"
    shutil.rmtree(exported / "state")
    assert refusal(*arguments).startswith(f"{exported}/state: no such folder")


@pytest.mark.parametrize("route", [(), *((to,) for to in FORMATS)], ids=str)
def test_training_starts_from_one_network_in_any_format(finished_run, convert, route):
    name = str(convert(finished_run / "location", *route))
    experiment = tiny_experiment(PRETRAINED=name, RANDOM_ARCHITECTURE=None)
    pretrained = Pretrained(name)
    method = build_method(experiment, pretrained.architecture(), pretrained.vocabulary())
    stored = load_file(finished_run / "model" / "location.safetensors")
    initial = method.initial_params()["decoder"]["layers"]["mlp"]["wo"]
    np.testing.assert_array_equal(initial, stored["decoder/layers/mlp/wo"])
    assert pretrained.pinned_name() is None


def test_a_model_of_two_networks_is_not_taken_for_one(finished_run, convert):
    model, exported = finished_run / "model", convert(finished_run, "t5x")
    for name, folder in ((model, model), (model / "stat", model), (exported, exported)):
        with pytest.raises(ValueError, match="name") as caught:
            Pretrained(str(name)).architecture()
        assert all(str(folder / part) in str(caught.value) for part in PARTS)


def test_a_grid_model_is_refused(refusal, tmp_path):
    assert "is no whole T5" in refusal("convert", "default", tmp_path / "new", "--to=hf")


@pytest.mark.parametrize("name", ["location.safetensors", "config.gin"])
def test_a_damaged_model_is_refused_and_leaves_nothing(run_copy, refusal, tmp_path, name):
    flip_a_bit(run_copy / "model" / name)
    message = refusal("convert", run_copy, tmp_path / "new", "--to=t5x")
    assert message.startswith(f"{run_copy}/model/{name}: the model is damaged")
    assert list(tmp_path.iterdir()) == [run_copy]


def test_nothing_is_overwritten(original, refusal, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    for destination in (tmp_path, tmp_path / "notes.txt", original.folder):
        message = refusal("convert", original.folder, destination, "--to=hf")
        assert message == f"{destination}: already exists; name a new folder"
    below_a_file = tmp_path / "notes.txt" / "new"
    assert "cannot be written" in refusal("convert", original.folder, below_a_file, "--to=hf")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_it_needs_no_other_framework(original, tmp_path):
    script = (
        "sys.modules.update(tensorflow=None, t5x=None, seqio=None)\n"
        "from set_jax.cli.main import main; main()"
    )
    result = run_python(script, "convert", original.folder, tmp_path, "--to=t5x")
    assert result.code == 0, result.err
    assert bits(t5x_checkpoint.read(tmp_path)[1]) == bits(original.params)
