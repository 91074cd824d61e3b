import csv
import io
import re
import tomllib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from experiments.datasets import DataError, csv_file
from experiments.datasets.settings import DataSettings
from experiments.datasets.user_data import load_user_data
from tests.experiments.datasets.files import ARRAYS, write_idx_set

CLEAN = "size,colour,kind\n1.5,red,a\n2.25,blue,b\n-3,red,a\n4000.5,blue,b\n5,red,a\n6,blue,b\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def load(folder, text, classes=True, saved_as="utf-8", **keys):
    (folder / "d.csv").write_bytes(text.encode(saved_as))
    return load_user_data(DataSettings(**{"path": "d.csv", "target": "kind", **keys}), folder, classes)


def all_rows(data):
    return sorted(np.column_stack([[*data.x_train, *data.x_test], [*data.y_train, *data.y_test]]).tolist())


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        (CLEAN, {}),
        (EUROPEAN, {}),
        ("\ufeff" + EUROPEAN.replace("\n", "\r\n"), {}),
        (CLEAN.replace("\n", "\r"), {}),
        (CLEAN.replace(",", "\t"), {}),
        (CLEAN.replace(",", " , "), {}),
        (CLEAN.replace("\n", "\n\n,,\n"), {}),
        (CLEAN.replace("\n", ",\n"), {}),
        ("Sizes, kind\n\n" + CLEAN, {}),
        ("sep=;\n" + EUROPEAN, {}),
        (CLEAN.replace("kind", "KIND").replace("-", "−"), {}),
        ("".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.split())), {}),
        (CLEAN.replace("4000.5", '"4,000.5"'), {"thousands": ","}),
        (EUROPEAN.replace("4000", "4.000"), {"thousands": "."}),
        (CLEAN + "NA,red,a\n7,,a\n7,red,?\n", {"missing": "drop"}),
        (CLEAN + "7,red,?\n", {"missing": "fill"}),
        (CLEAN.partition("\n")[2], {"header": False, "target": 3}),
        ("Sizes\n" + EUROPEAN.partition("\n")[2], {"header": ["size", "colour", "kind"]}),
        (
            "".join(f"  {line}\n" for line in CLEAN.split()[1:]).replace(",", "   "),
            {"header": False, "target": 3},
        ),
        (CLEAN, {"saved_as": "utf-16", "encoding": "utf-16"}),
    ],
)
def test_a_file_as_people_save_it_gives_the_clean_result(tmp_path, text, keys):
    data = load(tmp_path, text, scaling="raw", **keys)
    red_a, blue_b = [0, 1, 0], [1, 0, 1]
    assert data.class_names == ("a", "b")
    assert all_rows(data) == sorted(
        [[x, *red_a] for x in (1.5, -3, 5)] + [[x, *blue_b] for x in (2.25, 4000.5, 6)]
    )


@pytest.mark.parametrize(
    ("text", "keys", "message"),
    [
        (CLEAN.replace("2.25", "2.2S"), {}, "row 3, column 'size': '2.2S' is not a number"),
        ("Title\n\n" + CLEAN.replace("1.5", "l.5"), {}, "row 4, column 'size'"),
        (CLEAN.replace("2.25", ""), {}, "row 3, column 'size': the value is missing"),
        (CLEAN.replace("2.25", "NaN"), {}, "row 3, column 'size': the value is missing"),
        (CLEAN.replace("2.25", "inf"), {}, "row 3, column 'size'"),
        (CLEAN.replace("2.25", "1e39"), {}, "too large for float32"),
        (CLEAN.replace("2.25", "2,25"), {}, "row 3: 4 cells, but the table has 3 columns"),
        (CLEAN.replace("2.25,", ""), {"missing": "drop"}, "row 3: 2 cells, but the table has 3 columns"),
        (CLEAN.replace("1.5,red", '1.5,"dark\nred"').replace("-3", "x"), {}, "row 5, column 'size'"),
        (CLEAN.replace("2.25", '"2,25"'), {}, "row 3, column 'size'.*decimal mark"),
        (CLEAN.replace("2.25", '"2.25'), {}, "row 3: check its quotation marks"),
        (CLEAN.replace("4000.5", '"4,000"'), {}, "row 5, column 'size'.*data.thousands"),
        (CLEAN.replace("5,red", "5,Red", 1), {}, "row 2, column 'colour': 'Red' is 'red' elsewhere"),
        (CLEAN.replace("5,red", "5,red.", 1), {}, "'red.' is 'red' elsewhere"),
        (CLEAN.replace("5,red", "5,ｒｅｄ", 1), {}, "is 'red' elsewhere"),
        ("x;kind\n1,234;a\n2;b\n", {}, "row 2, column 'x'.*fraction or thousands"),
        ("x,kind\n1 kg,a\n2 kg,b\n", {}, "row 2, column 'x': '1 kg' is not a number"),
        ("x,kind\n1,1\n2,O\n", {}, "row 3, column 'kind'"),
        ("x,kind\n" + "".join(f"id{i},a\n" for i in range(30)), {}, "look like names"),
        (CLEAN.replace("1.5,red", "1.5,red\0"), {}, "row 2, column 'colour'.*invisible"),
        ("id,x,kind\na,1,2\nb,3,4\nTotal,4,6\n", {"ignore": ["id"]}, "row 4: 'Total' marks a row of totals"),
        ("x,X,kind\n1,2,a\n", {}, "two columns are named 'X'"),
        ("x,,kind\n1,2,a\n", {}, "column 2 has values but no name"),
        ("x,kind\n", {}, "no rows"),
        ("x,kind\n1,a\n2,a\n", {}, "needs two or more"),
        ("", {}, "the file is empty"),
        (CLEAN, {"target": "knd"}, "data.target.*'size', 'colour', 'kind'"),
        (CLEAN, {"ignore": ["color"]}, "data.ignore.*no column 'color'"),
        (CLEAN, {"classes": False}, "the target is text"),
        (CLEAN.partition("\n")[2], {}, "set data.header = false"),
        (CLEAN, {"header": False, "target": 3}, "row 1, column '1': 'size' is not a number"),
        (CLEAN, {"header": False, "target": 4}, "data.target.*no column '4'; it has '1', '2', '3'"),
        (CLEAN, {"header": ["size", "kind"]}, "row 1: 3 cells, but the table has 2 columns"),
        ("x,y,kind\n1,,a\n2,,b\n,3,b\n", {"missing": "drop"}, r"no training row.*'y' \(2\), 'x' \(1\)"),
        (CLEAN, {"saved_as": "utf-16"}, "data.encoding"),
        (CLEAN, {"path": "other.csv"}, "other.csv: no such file"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, keys, message):
    with pytest.raises(DataError, match=message):
        load(tmp_path, text, **keys)


def column_of(values, repeats=5):
    return "x,kind\n" + "".join(f'"{value}",{"ab"[i % 2]}\n' for i, value in enumerate(values * repeats))


@pytest.mark.parametrize(
    "labels",
    [
        "1Story|2Story|SLvl",
        "1Story|2Story",
        "1.5Fin|1.5Unf|2.5Fin|1Story",
        "1st|2nd|3rd",
        "10-19|20-29|30-39",
        "<=50K|>50K",
        "3G|4G|5G",
        "2 BHK|3 BHK",
        "CAT 1|CAT 2",
        "0|1|2|3+",
        "2|4|more",
        "1 bedroom|2 bedrooms|studio",
        "< 1 year|1-5 years|10+ years",
    ],
)
def test_a_few_labels_with_digits_are_categories(tmp_path, labels):
    labels = labels.split("|")
    data = load(tmp_path, column_of(labels))
    assert data.notes == (f"categories of 'x': {', '.join(map(repr, sorted(labels)))}",)
    assert data.input_shape == (len(labels),)


@pytest.mark.parametrize(
    "values",
    [
        "7.4 cm|7.1 cm",
        "7cm|8cm",
        "5kg|500g",
        "7|8|7 cm",
        "$5|$7",
        "EUR 5|EUR 7",
        "5 €|7 €",
        "12%|15%",
        "20 °C|21 °C",
        "50 km/h|70 km/h",
        "7.4 furlongs|7.1 furlongs",
        "2024-01-31|2024-02-01",
        "1.5|2.5|high",
        "|".join(f"{power}bhp" for power in range(70, 100)),
    ],
)
def test_measurements_stay_an_error(tmp_path, values):
    with pytest.raises(DataError, match=r"column 'x': .* is not a number"):
        load(tmp_path, column_of(values.split("|")))


def test_the_notes_say_how_the_file_was_read(tmp_path):
    data = load(tmp_path, CLEAN + ",green,a\n", missing="drop")
    assert data.notes == ("numeric inputs: 'size'", "categories of 'colour': 'blue', 'red'")
    assert data.cautions == (
        """1 of 7 rows are dropped for gaps in 'size' (1). data.missing = "fill" keeps them.""",
    )


def test_without_a_header_a_bar_in_most_cells_is_no_delimiter(tmp_path):
    data = load(tmp_path, "a,,\n" + "a,1,x|y\nb,2,x|y\nb,3,x\n" * 3, header=False, target=1, missing="fill")
    assert len(data.x_train) + len(data.x_test) == 10
    assert data.notes[-1] == "categories of '3': '(missing)', 'x', 'x|y'"


def test_gaps_get_the_training_median_and_an_indicator_or_a_category(tmp_path):
    (tmp_path / "t.csv").write_text("a,b,c,kind\n?,,NA,1\n100,7,green,2\n")
    text = "a,b,c,kind\n1,5,red,1\n,6,,2\n2,7,red,3\n9,9,red,4\n50,50,red,\n"
    data = load(tmp_path, text, classes=False, test_path="t.csv", missing="fill", scaling="raw")
    assert data.columns == ("a", "b", "a", "c", "c")
    assert data.x_train.tolist() == [[1, 5, 0, 0, 1], [2, 6, 1, 1, 0], [2, 7, 0, 0, 1], [9, 9, 0, 0, 1]]
    assert data.x_test.tolist() == [[2, 6.5, 1, 1, 0], [100, 7, 0, 0, 0]]
    assert data.cautions == (
        "1 of 7 rows are dropped for gaps in 'kind' (1).",
        "The test rows hold categories that no training row has: 'c' ('green', in 1 of 2 rows).",
    )


def test_one_message_lists_every_problem_with_keys_that_mend_them_all(tmp_path):
    rows = [
        f'{i},p{i},{i % 7 or "NA"},{["red", "Red", "blue"][i % 3]},"1,{i:03}.5",{i}.5 cm,{i % 2} kg,{i % 2}'
        for i in range(40)
    ]
    text = "\n".join(["n,name,age,colour,pay,length,weight,kind", *rows])
    with pytest.raises(DataError) as caught:
        load(tmp_path, text, ignore=["n"], decimal=".")
    problems, _, keys = str(caught.value).partition("under [data]:")
    assert re.findall(r"column '(\w+)'", problems) == ["name", "age", "colour", "pay", "length", "weight"]
    assert tomllib.loads(keys)["ignore"] == ["n", "name", "length"]
    data = load(tmp_path, text, **tomllib.loads(keys))
    assert len(data.x_train) + len(data.x_test) == 40


@pytest.mark.parametrize(
    ("name", "value", "is_id"),
    [
        ("x", lambda i: i * 7 % 40, True),
        ("x", lambda i: 1000 + i * i, True),
        ("CustomerID", lambda i: i * 7919 % 1009, True),
        ("cabin", lambda i: f"C{i}" if (i < 20 and i % 2) or i > 29 else "", True),
        ("area", lambda i: i * 7919 % 1009, False),
        ("x", lambda i: i + 0.5, False),
        ("store_id", lambda i: i % 4, False),
    ],
)
def test_a_column_that_looks_like_an_id_is_remarked_on(tmp_path, name, value, is_id):
    text = f"{name},kind\n" + "".join(f"{value(i)},{i % 2}\n" for i in range(40)) + ",0\n" * 9
    cautions = load(tmp_path, text, missing="fill").cautions
    assert any(f"IDs are inputs: {name!r}" in caution for caution in cautions) == is_id


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with open(tmp_path / "big.csv", "wb") as file:
        file.truncate(csv_file.MAX_CSV_BYTES + 1)
    with pytest.raises(DataError, match="the limit for CSV"):
        load_user_data(DataSettings(path="big.csv", target="kind"), tmp_path, classes=True)


def test_scaling_and_categories_are_fitted_on_training_rows_only(tmp_path):
    (tmp_path / "t.csv").write_text("kind,colour,time\n70,green,1700000006\n10,red,1700000001\n")
    text = "time,colour,kind\n1700000001,red,10\n1700000003,blue,30\n"
    data = load(tmp_path, text, classes=False, test_path="t.csv", scale_target=True)
    assert data.x_train.tolist() == [[-1, 0, 1], [1, 1, 0]]
    assert data.x_test.tolist() == [[4, 0, 0], [-1, 0, 1]]
    assert data.y_test.tolist() == [[5], [-1]]
    assert data.x_train.dtype == data.y_train.dtype == np.float32


def test_rows_sorted_by_class_are_split_shuffled_and_stratified(tmp_path):
    data = load(tmp_path, "x,kind\n" + "".join(f"{i},{10 if i < 90 else 2}\n" for i in range(100)))
    assert data.class_names == ("2", "10")
    assert np.bincount(data.y_test).tolist() == [2, 18]
    assert (np.diff(data.x_train[:, 0]) < 0).sum() > 20
    assert (data.x_train.mean(), data.x_train.std()) == pytest.approx((0, 1), abs=1e-6)


def test_numeric_codes_are_categories_when_declared(tmp_path):
    data = load(tmp_path, "zip,kind\n" + "01,a\n1,b\n" * 5, categorical=["zip"])
    assert all_rows(data) == [[0, 1, 1]] * 5 + [[1, 0, 0]] * 5


@settings(derandomize=True, deadline=None, max_examples=40)
@given(
    st.lists(st.floats(width=32, allow_nan=False, allow_infinity=False), min_size=5, max_size=9),
    st.sampled_from(",;\t|"),
    st.sampled_from(".,"),
)
def test_numbers_survive_any_dialect(tmp_path_factory, values, delimiter, decimal):
    values = [0.5, *values]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter).writerows(
        [["x", "kind"], *([repr(v).replace(".", decimal), 1] for v in values)]
    )
    data = load(tmp_path_factory.getbasetemp(), text.getvalue(), classes=False, scaling="raw")
    assert [row[0] for row in all_rows(data)] == sorted(values)


def test_idx_and_npz(tmp_path):
    write_idx_set(tmp_path, lambda name: name[:8] + ".idx")
    np.savez(tmp_path / "d.npz", **ARRAYS)
    for keys in [
        {
            "path": "train-im.idx",
            "target": "train-la.idx",
            "test_path": "t10k-ima.idx",
            "test_target": "t10k-lab.idx",
        },
        {
            "path": "d.npz",
            "inputs": "x_train",
            "target": "y_train",
            "test_inputs": "x_test",
            "test_target": "y_test",
        },
    ]:
        chosen = DataSettings(scaling="raw", **keys)
        data = load_user_data(chosen, tmp_path, classes=True)
        for name, array in ARRAYS.items():
            np.testing.assert_array_equal(getattr(data, name), array)


@pytest.mark.parametrize("y", [np.array(["u", "v"] * 5), np.array([b"u", b"v"] * 5), np.eye(2)[[0, 1] * 5]])
def test_npz_labels_may_be_text_or_one_hot(tmp_path, y):
    np.savez(tmp_path / "d.npz", x=np.arange(10), y=y)
    data = load_user_data(DataSettings(path="d.npz", target="y", scaling="raw"), tmp_path, classes=True)
    assert all_rows(data) == [[i, i % 2] for i in range(10)]


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"x": [[1, 2], [np.nan, 4]], "y": [0, 1]}, r"array 'x': the value at index \[1, 0\] is nan"),
        ({"x": [1, 2, 3], "y": [0, 1]}, "has 3 rows, but .* has 2"),
        ({"x": [], "y": []}, "no rows"),
        ({"x": [1], "labels": [1]}, "no array 'y'; it has x, labels"),
    ],
)
def test_a_mistake_in_an_npz_is_named(tmp_path, arrays, message):
    np.savez(tmp_path / "d.npz", **arrays)
    with pytest.raises(DataError, match=message):
        load_user_data(DataSettings(path="d.npz", target="y"), tmp_path, classes=True)


def test_a_target_named_twice_counts_once(tmp_path):
    assert load(tmp_path, CLEAN, classes=False, target=["size", "Size"]).y_train.shape[1] == 1


@pytest.mark.parametrize("keys", [{"header": False, "target": 3}, {"header": ["a", "b", "kind"]}])
def test_a_header_that_was_denied_is_pointed_out_and_no_column_is_given_up(tmp_path, keys):
    with pytest.raises(DataError, match=r"row 1.*If this row is a header, leave out data\.header$"):
        load(tmp_path, CLEAN, **keys)


def test_aligned_columns_may_end_with_a_tab_and_a_quoted_name(tmp_path):
    """As in UCI's auto-mpg.data."""
    text = "".join(f'{10 + row}.0   8   {3500 + row}.  1\t"ford torino {row}"\n' for row in range(5))
    data = load(tmp_path, text, classes=False, header=False, target=1, ignore=5, scaling="raw")
    assert all_rows(data) == [[8, 3500 + row, 1, 10 + row] for row in range(5)]
