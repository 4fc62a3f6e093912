import json
from collections import Counter
from itertools import islice

import pytest
import seqio
import tensorflow as tf
from set_jax.tasks import mixtures
from tiny_runs import EXAMPLES, digests, metrics, run_python, train_arguments

from set_jax import tasks
from set_jax.errors import InputError


def add_numbers(name, numbers, features=tasks.FEATURES):
    """A task of a user's own, which knows nothing of procedures."""

    def dataset(split, shuffle_files, seed=None):
        text = [" ".join(["one"] * number) for number in numbers]
        return tf.data.Dataset.from_tensor_slices({"inputs": text, "targets": ["yes"] * len(text)})

    steps = [seqio.preprocessors.tokenize, seqio.preprocessors.append_eos_after_trim]
    seqio.TaskRegistry.add(name, seqio.FunctionDataSource(dataset, ["train"]), features, steps)


@pytest.fixture(scope="module", autouse=True)
def own_tasks():
    add_numbers("short", [1, 2])
    add_numbers("long", [15, 14, 15])
    seqio.MixtureRegistry.add("numbers", [("short", 1), ("long", 3)])


def drawn(mixture, count, first=0):
    examples = islice(mixture.examples(first), count)
    return [tuple(example.features["source"]["tokens"].tolist()) for example in examples]


def test_a_mixture_is_drawn_at_its_rates_and_can_be_taken_up_anywhere(use):
    mixture = mixtures.Mixture(use(), "train", "numbers")
    examples = drawn(mixture, 2000)
    assert sum(len(tokens) > 10 for tokens in examples) == pytest.approx(1500, abs=80)
    assert drawn(mixture, 50, first=1234) == examples[1234:1284]
    assert drawn(mixtures.Mixture(use(RANDOM_SEED=1), "train", "numbers"), 50) != examples[:50]


def test_an_epoch_of_our_task_has_each_example_once_in_a_new_order(use):
    mixture = mixtures.Mixture(use(), "train", "dataset_state")
    size = mixture.provider.num_input_examples("train")
    examples = drawn(mixture, 2 * size)
    assert Counter(Counter(examples).values()) == {2: size}
    assert examples[:size] != examples[size:]
    assert mixture.steps_per_epoch == -(-size // 8)


def test_the_end_token_counts_and_cutting_must_be_asked_for(use, capfd):
    assert mixtures.Mixture(use(INPUT_LENGTH=16), "train", "long").lengths["inputs"] == 16
    with pytest.raises(InputError, match=r"long: .* number 1 has 16 tokens .* INPUT_LENGTH is 15"):
        mixtures.Mixture(use(INPUT_LENGTH=15), "train", "long").lengths  # noqa: B018
    cut = drawn(mixtures.Mixture(use(INPUT_LENGTH=15, TRUNCATE=True), "train", "long"), 3)
    assert {(len(tokens), tokens[-1]) for tokens in cut} == {(15, 1)}
    assert "cutting 2 of 3 examples" in capfd.readouterr().err


def test_a_procedure_is_refused_by_name_even_then(use):
    with pytest.raises(InputError, match=r'"procedure":"1".*INPUT_LENGTH is 20; raise it$'):
        mixtures.Mixture(use(INPUT_LENGTH=20, TRUNCATE=True), "train").lengths  # noqa: B018


def test_a_task_too_large_to_count_needs_a_number_of_steps(use, monkeypatch):
    monkeypatch.setattr(mixtures, "SURVEYED", 2)
    assert mixtures.Mixture(use(), "train", "long").lengths["inputs"] == 512
    with pytest.raises(InputError, match="set TRAIN_STEPS"):
        mixtures.Mixture(use(TRAIN_STEPS=None), "train", "long").steps_per_epoch  # noqa: B018


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"MIXTURE_OR_TASK_NAME": "qa_tf"}, "did you mean qa_ft?"),
        ({"MIXTURE_OR_TASK_MODULE": "nowhere.py"}, "names no such file"),
        ({"MIXTURE_OR_TASK_MODULE": "no_such_module"}, "cannot be imported"),
        ({"MIXTURE_OR_TASK_NAME": "bytes"}, "vocabulary is not that of google-t5/t5-small"),
        ({"INITIAL_CHECKPOINT_PATH": "file:///checkpoint_0"}, "only T5X reads an address"),
    ],
)
def test_a_bad_mixture_is_refused_before_a_folder_is_made(refusal, tmp_path, changes, cause):
    if changes.get("MIXTURE_OR_TASK_NAME") == "bytes":
        add_numbers(
            "bytes", [1], dict.fromkeys(tasks.FEATURES, seqio.Feature(seqio.ByteVocabulary()))
        )
    changes = {"MIXTURE_OR_TASK_NAME": "short"} | changes
    assert cause in refusal(*train_arguments(tmp_path / "run", **changes))
    assert not (tmp_path / "run").exists()


def test_a_mixture_resumes_bit_for_bit_and_starts_a_second_stage(cli, refusal, tmp_path):
    whole, resumed, second = (tmp_path / name for name in ("whole", "resumed", "second"))
    settings = {"MIXTURE_OR_TASK_NAME": "numbers", "EVAL_PERIOD": 3}
    for run, steps in ((whole, 6), (resumed, 3), (resumed, 6)):
        assert cli(*train_arguments(run, TRAIN_STEPS=steps, **settings)).code == 0
    weights = [digests(run / "model")["shared.safetensors"] for run in (whole, resumed)]
    assert weights[0] == weights[1]
    losses = {own["step"]: own["train_loss"] for own in metrics(resumed) if "train_loss" in own}
    assert losses.keys() == {3, 6}
    assert losses[3] > losses[6] > 0
    assert "different experiment" in refusal(*train_arguments(whole, MIXTURE_OR_TASK_NAME="long"))

    still = {"INITIAL_CHECKPOINT_PATH": str(whole), "LEARNING_RATE": 0.0, "TRAIN_STEPS": 1}
    assert cli(*train_arguments(second, **still)).code == 0
    assert digests(second / "model")["state.safetensors"] == weights[0]


def test_the_worked_example_trains_and_is_scored(propara_data, cli, tmp_path):
    example = EXAMPLES / "mixture.py"
    assert len(example.read_text().splitlines()) < 30
    settings = {"MIXTURE_OR_TASK_MODULE": str(example), "MIXTURE_OR_TASK_NAME": "mixed"}
    assert cli(*train_arguments(tmp_path, BATCH_SIZE=1, TRAIN_STEPS=2, **settings)).code == 0
    mixture = seqio.MixtureRegistry.get("mixed")
    assert sum(mixture.get_rate(t) for t in mixture.tasks if "everyday" in t.name) == pytest.approx(
        1
    )
    assert str(EXAMPLES) not in (tmp_path / "model/config.gin").read_text()
    code, out, _ = cli(
        "evaluate", "--model", tmp_path, "--dataset", EXAMPLES, "--split=test", "--json"
    )
    assert code == 0
    assert 0 <= json.loads(out)["document"]["f1"] <= 1


def test_without_the_extra_only_a_mixture_fails_and_it_names_the_extra(tmp_path):
    commands = [
        train_arguments(tmp_path / "plain", TRAIN_STEPS=1),
        ["track", str(EXAMPLES / "dev.jsonl"), f"--model={tmp_path}/plain", "--format=tsv"],
        train_arguments(tmp_path / "mixed", MIXTURE_OR_TASK_NAME="qa_ft"),
    ]
    script = f"""
sys.modules.update(dict.fromkeys(["seqio", "tensorflow", "tensorflow_datasets", "tensorboard"]))
from set_jax.cli.main import main
for arguments in {commands!r}:
    try:
        main(arguments)
    except SystemExit as exit:
        print("exit", exit.code)
"""
    _, out, err = run_python(script)
    assert [line for line in out.splitlines() if "exit" in line] == ["exit 0", "exit 0", "exit 2"]
    assert "9\t3\tbutter" in out
    assert "need the `seqio` extra" in err.splitlines()[-1]
