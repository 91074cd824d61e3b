import io
import pickle
import re
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from experiments.harness import records
from experiments.run.build import build_experiment
from experiments.run.cli import main
from experiments.run.experiment_file import read_experiment_file
from ournet import SGD, Adam, Dense, ExponentialDecay

EXAMPLES = Path(__file__).parents[2] / "examples"


def edited(path, edits):
    text = (EXAMPLES / "fruit.toml").read_text()
    for old, new in edits.items():
        assert text.count(old) == 1
        text = text.replace(old, new)
    path.write_text(text, encoding="utf-8-sig", newline="\r\n")  # as Notepad may save it
    return path


def test_the_example_trains_beside_the_example_network(tmp_path):
    contenders = f"numpy,{EXAMPLES / 'my_net.py'}"
    assert main([str(EXAMPLES / "fruit.toml"), "--contenders", contenders, "--out", str(tmp_path)]) == 0
    runs = pd.read_csv(tmp_path / "fruit" / "runs.csv").set_index("contender")
    assert runs.test_accuracy.min() > 0.8  # guessing gives a third
    assert runs.test_loss["my_net.py"] == pytest.approx(runs.test_loss["numpy"], rel=1e-2)
    assert (tmp_path / "fruit/figures/validation.png").exists()
    assert "always apple,–,–,33.33,33.33" in (tmp_path / "fruit/tables/results.csv").read_text("utf-8")
    confusion = pd.read_csv(tmp_path / "fruit/tables/confusion.csv", index_col=0)
    assert confusion.sum(axis=1).to_dict() == {"apple": 20, "lemon": 20, "pear": 20}
    assert np.trace(confusion) / 60 == pytest.approx(runs.test_accuracy["numpy"])
    last_point = records.load(tmp_path / "fruit").validation()["fruit"][-1]
    assert last_point == pytest.approx([1000, runs.train_loss["numpy"], runs.test_loss["numpy"]], rel=1e-3)


def test_the_file_becomes_the_definition(tmp_path):
    schedule = (
        '{ type = "ExponentialDecay", initial_learning_rate = 0.1, decay_steps = 10, decay_rate = 0.5 }'
    )
    path = edited(tmp_path / "mnist.toml", {"0.1": schedule, "batch_size = 24": "batch_size = 100"})
    experiment, _ = build_experiment(read_experiment_file(path), path, EXAMPLES)
    (variant,) = experiment.variants
    assert experiment.name == "my-mnist"
    assert variant.layers == (Dense(16, "relu"), Dense(3, "softmax"))
    assert (variant.optimizer, variant.steps) == (SGD(ExponentialDecay(0.1, 10, 0.5)), 300)
    assert pickle.loads(pickle.dumps(experiment.data))(0, 300, None).x_train.shape == (240, 6)


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        (
            {"batch_size": "batchsize"},
            "training.batchsize is not a known key (did you mean training.batch_size?)",
        ),
        ({"= 24": "= 0"}, "training.batch_size: should be greater than 0"),
        ({"= 24": "= true"}, "training.batch_size: should be a valid integer"),
        ({"epochs = 100": ""}, "training: give either epochs or steps"),
        ({"epochs = 100": "epochs = 99999999999"}, "training.epochs"),
        ({'target = "fruit"': ""}, "data.target is missing"),
        ({'target = "fruit"': "target = fruit"}, "line 7"),
        ({'target = "fruit"': 'target = "fruit"\ninputs = "x"'}, "data: inputs does not apply to CSV"),
        ({'target = "fruit"': 'target = "fruit"\nencoding = "ansi9"'}, "data.encoding"),
        ({'"fruit.csv"': '"fruit.xlsx"'}, "not named as CSV, NPZ or IDX"),
        ({"units = 16": "unit = 16"}, "model.layers[1]: Dense has no setting 'unit'"),
        ({"units = 16": "units = 99999999999"}, "model.layers"),
        ({"units = 3": "units = 4"}, "model.layers: the last layer must have 3 units, not 4"),
        ({', activation = "softmax"': ""}, "Softmax"),
        ({'"CrossEntropy"': '"Adam"'}, "model.loss: Adam is not a loss"),
        (
            {
                '"CrossEntropy"': '"BinaryCrossEntropy"',
                '3, activation = "softmax"': '1, activation = "sigmoid"',
            },
            "3 classes",
        ),
        ({"[data]": "[data]\nshape = [2, 2]"}, "data.shape: [2, 2] holds 4 values, but a row has 6"),
        ({'target = "fruit"': "target = 6"}, "columns go by number only with header = false"),
        (
            {"= 100": "= 100\n[variants.a]\nlearning_rate = 1"},
            "did you mean training.optimizer.learning_rate",
        ),
        ({"= 100": "= 100\n[variants.a]\nmodel.layers.3.units = 1"}, "variants.a.model.layers.3: the items"),
        ({"= 100": "= 100\n[variants.a]\nmodel.layers.2.units = 1"}, "variants.a.model.layers: "),
        ({"= 100": "= 100\n[variants.a]\ntraining.target_loss = 1"}, "variants share training.target_loss"),
        ({"= 100": "= 100\n[[variants]]"}, "headed [variants.NAME]"),
        ({"= 100": "= 100\n[variants.rate0.5]"}, "a name with a dot needs quotes"),
        ({"= 100": "= 100\n[variants.a]\ndata.scaling = 'raw'"}, "a variant changes model and training"),
        ({"[data]": 'name = "report.html"\n[data]'}, "cannot name an experiment"),
        ({"0.1": '"fast"'}, "training.optimizer"),
        ({"[data]": 'contenders = ["kerass"]\n[data]'}, "contenders: unknown contender 'kerass'"),
        ({"[data]": 'name = "../up"\n[data]'}, "cannot name an experiment"),
    ],
)
def test_a_mistake_is_named_by_key_in_one_line(tmp_path, capsys, edits, message):
    assert main([str(edited(tmp_path / "a.toml", edits)), "--data", str(EXAMPLES), "--dry-run"]) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_two_classes_take_one_sigmoid(tmp_path, capsys):
    (tmp_path / "fruit.csv").write_text((EXAMPLES / "fruit.csv").read_text().replace("lemon", "pear"))
    edits = {
        '"CrossEntropy"': '"BinaryCrossEntropy"',
        '3, activation = "softmax"': '1, activation = "sigmoid"',
    }
    assert main([str(edited(tmp_path / "a.toml", edits)), "--dry-run"]) == 0
    assert "classes 'apple', 'pear'; the rarest has 100 rows" in capsys.readouterr().out


def test_a_float64_model_gets_every_digit_of_its_data(tmp_path):
    edits = {"[model]": '[model]\ndtype = "float64"', "[data]": '[data]\nscaling = "raw"'}
    path = edited(tmp_path / "a.toml", edits)
    _, data = build_experiment(read_experiment_file(path), path, EXAMPLES)
    written = pd.read_csv(EXAMPLES / "fruit.csv").select_dtypes(float)
    assert set(written.to_numpy().ravel()) <= {*data.x_train.ravel().tolist(), *data.x_test.ravel().tolist()}


def test_variants_change_only_what_they_name(tmp_path):
    variants = """= 100
[variants.plain]
[variants."slow and wide"]
training.optimizer.learning_rate = 0.01
model.layers.1.units = 64
[variants.adam]
training = { optimizer = { type = "Adam" }, steps = 7 }
"""
    path = edited(tmp_path / "a.toml", {"= 100": variants})
    experiment, _ = build_experiment(read_experiment_file(path), path, EXAMPLES)
    assert [(own.name, own.layers[0], own.optimizer, own.steps) for own in experiment.variants] == [
        ("plain", Dense(16, "relu"), SGD(0.1), 1000),
        ("slow and wide", Dense(64, "relu"), SGD(0.01), 1000),
        ("adam", Dense(16, "relu"), Adam(), 7),
    ]


def from_arrays(folder, x, layers):
    """The data as a two-class model that starts with `layers` gets it."""
    np.savez(folder / "d.npz", x=x, y=np.arange(len(x)) % 2)
    (folder / "a.toml").write_text(f"""
        data = {{ path = "d.npz", target = "y" }}
        training = {{ optimizer = "Adam", steps = 1 }}
        model.loss = "BinaryCrossEntropy"
        model.layers = [{layers} {{ type = "Dense", units = 1, activation = "sigmoid" }}]
    """)
    return build_experiment(read_experiment_file(folder / "a.toml"), folder / "a.toml")[1]


@pytest.mark.parametrize(
    ("stored", "layers", "shape"),
    [
        ((4, 6), "", (24,)),
        ((4, 6), '"MaxPooling2D", "Flatten",', (4, 6, 1)),
        ((4, 6), '{ type = "LSTM", units = 2 },', (4, 6)),
        ((4,), '{ type = "Conv1D", filters = 2, kernel_size = 2 }, "Flatten",', (4, 1)),
        ((4, 6, 3), '"MaxPooling2D", "Flatten",', (4, 6, 3)),
    ],
)
def test_rows_take_the_shape_that_the_model_needs(tmp_path, stored, layers, shape):
    assert from_arrays(tmp_path, np.ones((10, *stored)), layers).input_shape == shape


def test_the_last_activation_may_be_inside_a_block(tmp_path):
    last = '{ type = "Dense", units = 3, activation = "softmax" }'
    path = edited(tmp_path / "a.toml", {last: f'{{ type = "Sequential", layers = [{last}] }}'})
    assert main([str(path), "--data", str(EXAMPLES), "--dry-run"]) == 0


def test_a_sigmoid_for_each_class_is_scored_by_the_row(tmp_path, capsys):
    """On constant inputs nothing can be learnt, though most single outputs are rightly near 0."""
    np.savez(tmp_path / "d.npz", x=np.ones(100), y=np.arange(100) % 5)
    model = '[model]\nloss = "BinaryCrossEntropy"\nlayers = [{ type = "Dense", units = 5 }, "Sigmoid"]'
    stored = trained(tmp_path / "a.toml", model, "[data]\npath = 'd.npz'\ntarget = 'y'")
    assert stored.runs.test_accuracy[0] == stored.runs.train_accuracy[0] == pytest.approx(0.2)
    assert "no better than" in capsys.readouterr().out
    assert stored.validation()["a"][-1, 2] == pytest.approx(stored.runs.test_loss[0], rel=1e-3)


def test_a_category_is_printed_under_an_ascii_locale(tmp_path, monkeypatch):
    text = (EXAMPLES / "fruit.csv").read_text().replace("green", "grün")
    (tmp_path / "fruit.csv").write_text(text, encoding="utf-8")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "ascii"))
    assert main([str(edited(tmp_path / "a.toml", {})), "--dry-run"]) == 0
    assert rb"'gr\xfcn'" in sys.stdout.buffer.getvalue()


def documented(heading):
    """The TOML blocks under a heading of the manual."""
    page = (EXAMPLES.parent / "docs/your-data.md").read_text(encoding="utf-8")
    return re.findall(r"```toml\n(.*?)```", page.partition(heading)[2], re.DOTALL)


def trained(path, model, data):
    path.write_text(
        f'{data}\n{model}\n[training]\noptimizer = {{ type = "Adam", learning_rate = 0.02 }}\nepochs = 15'
    )
    assert main([str(path), "--contenders", "numpy", "--out", str(path.parent / "out")]) == 0
    return records.load(path.parent / "out" / path.stem)


def test_the_manuals_blocks_take_columns_by_name(tmp_path):
    data = f"[data]\npath = '{EXAMPLES / 'fruit.csv'}'\ntarget = 'fruit'\nignore = ['id']"
    stored = trained(tmp_path / "a.toml", documented("## Blocks and sequences")[0], data)
    embedding, numbers = stored.experiment.variants[0].layers[0].branches
    assert (embedding[0].columns, numbers[0].columns) == ((3,), (0, 1, 2))
    assert stored.runs.test_accuracy[0] > 0.8


def test_the_manuals_recurrent_model_learns_the_order_of_padded_tokens(tmp_path):
    x = np.random.default_rng(0).integers(1, 5, (300, 6)) * (np.arange(6) < np.arange(300)[:, None] % 4 + 3)
    np.savez(tmp_path / "d.npz", x=x, y=x[:, 0] > x[:, 1])
    data = "[data]\npath = 'd.npz'\ntarget = 'y'"
    assert (
        trained(tmp_path / "a.toml", documented("## Blocks and sequences")[1], data).runs.test_accuracy[0]
        > 0.95
    )


def test_a_token_past_the_vocabulary_is_refused_before_training(tmp_path):
    with pytest.raises(ValueError, match=r"model\.layers: .*token"):
        from_arrays(
            tmp_path,
            np.arange(10)[:, None],
            '{ type = "Embedding", input_dim = 9, output_dim = 2 }, "Flatten",',
        )


def test_a_normalization_layer_scales_as_the_reader_would(tmp_path):
    losses = []
    for scaling, first in [("standard", ""), ("raw", '"Normalization",')]:
        np.savez(tmp_path / "d.npz", x=1000 + 50 * np.arange(40.0), y=np.arange(40.0) / 40)
        data = f"[data]\npath = 'd.npz'\ntarget = 'y'\nscaling = '{scaling}'"
        model = f'[model]\nloss = "MeanSquaredError"\nlayers = [{first} {{ type = "Dense", units = 1 }}]'
        losses.append(trained(tmp_path / f"{scaling}.toml", model, data).runs.test_loss[0])
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)


def test_a_column_that_the_inputs_lack_is_named(tmp_path, capsys):
    path = edited(tmp_path / "a.toml", {"layers = [": 'layers = [{ type = "Columns", columns = ["id"] },'})
    assert main([str(path), "--data", str(EXAMPLES), "--dry-run"]) == 2
    assert "'id' is not among the inputs ('width_cm'" in capsys.readouterr().err


@pytest.mark.parametrize("scale_target", [False, True])
def test_prices_are_compared_with_their_mean_in_their_own_units(tmp_path, capsys, scale_target):
    size = np.random.default_rng(0).uniform(50, 200, 200)
    pd.DataFrame({"size": size, "price": 1000 * size}).to_csv(tmp_path / "d.csv", index=False)
    data = f"[data]\npath = 'd.csv'\ntarget = 'price'\nscale_target = {str(scale_target).lower()}"
    model = '[model]\nloss = "MeanSquaredError"\nlayers = [{ type = "Dense", units = 1 }]'
    stored = trained(tmp_path / "a.toml", model, data)
    assert stored.settings["baseline"]["test_rmse"] == pytest.approx(1000 * size.std(), rel=0.2)
    assert (stored.runs.test_r2[0] > 0.9) == scale_target
    printed = capsys.readouterr().out
    assert ("no better than “always the mean”" in printed) == ("data.scale_target" in printed) != scale_target


def test_overfitting_is_seen_and_said(tmp_path, capsys):
    generator = np.random.default_rng(0)
    np.savez(tmp_path / "d.npz", x=generator.normal(size=(100, 60)), y=generator.integers(0, 2, 100))
    model = """[model]
        loss = "BinaryCrossEntropy"
        layers = [{ type = "Dense", units = 32 }, "ReLU", { type = "Dense", units = 1 }, "Sigmoid"]"""
    stored = trained(tmp_path / "noise.toml", model, "[data]\npath = 'd.npz'\ntarget = 'y'")
    assert "“noise” overfits" in capsys.readouterr().out
    confusion = stored.curves("noise", "numpy", 0).confusion
    assert np.trace(confusion) / confusion.sum() == pytest.approx(stored.runs.test_accuracy[0])


@pytest.mark.parametrize(
    ("rate", "advice"), [("0.1", "python -m experiments.check bad.py"), ("1e30", "smaller")]
)
def test_a_users_network_that_alone_diverges_is_sent_to_the_check(tmp_path, capsys, rate, advice):
    bad = "\n_step = Adapter.step\nAdapter.step = lambda *arguments: _step(*arguments) * float('nan')\n"
    (tmp_path / "bad.py").write_text((EXAMPLES / "my_net.py").read_text(encoding="utf-8") + bad, "utf-8")
    path = edited(tmp_path / "a.toml", {"0.1": rate, "[data]": 'contenders = ["bad.py"]\n[data]'})
    assert main([str(path), "--data", str(EXAMPLES), "--out", str(tmp_path / "out"), "--steps", "40"]) == 1
    assert advice in capsys.readouterr().err.splitlines()[-1]
