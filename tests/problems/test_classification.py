import bz2
import pickle
import subprocess
import sys

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from scipy.sparse import coo_array

import cbgym  # noqa: F401

FRAME = pd.DataFrame({"id": [1, 2, 3, 4], "size": [1, 1, 3, 3], "colour": ["red", "blue"] * 2})
LABELS = ["NA", "01", "1", "1"]
# size, blue, red: the label
ANSWERS = {(-1, 0, 1): "NA", (-1, 1, 0): "01", (1, 0, 1): "1", (1, 1, 0): "1"}


def one_pass(env, n):
    """The name of the best arm for each context of the next `n` rounds."""
    answers = {}
    for _ in range(n):
        context, _ = env.reset()
        arm = int(env.unwrapped.mean_rewards.argmax())
        assert env.step(arm)[1] == env.unwrapped.mean_rewards.sum() == 1
        answers[tuple(context.tolist())] = env.unwrapped.problem.arm_names[arm]
    return answers


@pytest.fixture
def path(tmp_path):
    FRAME.assign(Kind=LABELS).to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def test_a_file_and_a_data_frame_give_the_same_rounds(path):
    for arguments in [
        {"path": path, "label": "kind"},
        {"X": FRAME.assign(Kind=LABELS), "label": "Kind"},
        {"X": FRAME, "y": pd.Series(LABELS, index=[9, 8, 7, 6])},
    ]:
        env = gym.make("Classification-v0", **arguments)
        assert env.unwrapped.problem.feature_names == ["size", "colour=blue", "colour=red"]
        assert one_pass(env, 4) == one_pass(env, 4) == ANSWERS


def test_an_array_is_used_as_it_is():
    env = gym.make("Classification-v0", X=[[-5, 7], [2, 0]], y=[10, 9])
    assert one_pass(env, 2) == {(-5, 7): "10", (2, 0): "9"}
    assert env.unwrapped.problem.arm_names == ["9", "10"]


def test_arrays_need_no_pandas():
    code = "import sys, gymnasium as g; g.make('cbgym:Classification-v0', X=[[0], [1]], y=[0, 1])"
    subprocess.run(
        [sys.executable, "-c", f"{code}; assert 'pandas' not in sys.modules"], check=True
    )


def test_a_table_passes_the_checker_and_outlives_its_file(path):
    env = gym.make("Classification-v0", path=path, label="kind", text="size", drop="colour")
    assert env.unwrapped.problem.feature_names == ["size=1", "size=3"]
    check_env(env.unwrapped)
    path.unlink()
    copy = pickle.loads(pickle.dumps(env))
    assert one_pass(copy, 3) == one_pass(env, 3)


WIDE = pd.DataFrame({"x": np.arange(300), "price": np.arange(300) % 30 + 0.25})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({}, "path= with its label="),
        ({"X": FRAME}, "with its label="),
        ({"path": "table.csv", "y": [0, 1]}, "a file with label="),
        ({"X": [[0], [1]], "label": "kind"}, "goes with y="),
        ({"X": [[0], [1]], "y": [0]}, "each of X's 2 rows"),
        ({"X": [[0], [1]], "y": [0, np.nan]}, "no label at position 1"),
        ({"X": [[0], [1]], "y": ["a", "a"]}, "every label is 'a'"),
        ({"X": [[0], [1e300]], "y": [0, 1]}, "too large"),
        ({"X": FRAME, "label": "color"}, "Did you mean 'colour'"),
        ({"X": FRAME[["id", "size"]], "label": "size"}, "no column beside 'size'"),
        ({"X": WIDE, "label": "x"}, "300 different values"),
        ({"X": WIDE, "label": "price"}, "like an id or a measurement"),
    ],
)
def test_bad_arguments_are_refused(arguments, message):
    with pytest.raises(ValueError, match=message):
        gym.make("Classification-v0", **arguments)


@pytest.mark.parametrize(
    ("id", "shape"),
    [
        ("Digits-v0", (1797, 64, 10)),
        ("Iris-v0", (150, 4, 3)),
        ("Wine-v0", (178, 13, 3)),
        ("BreastCancer-v0", (569, 30, 2)),
    ],
)
def test_bundled_sets(id, shape):
    problem = gym.make(id).unwrapped.problem
    assert (len(problem.labels), problem.context_dim, problem.n_arms) == shape


PUBLIC = {
    "adult": (48_842, 2),
    "kr-vs-k": (28_056, 18),
    "kr-vs-kp": (3196, 2),
    "letter": (20_000, 26),
    "magic": (19_020, 2),
    "mushroom": (8124, 2),
    "nursery": (12_960, 5),
    "page-blocks": (5472, 5),
    "pendigits": (10_992, 10),
    "satimage": (6435, 6),
    "segment": (2310, 7),
    "shuttle": (43_500, 7),
    "spambase": (4597, 2),
}


@pytest.mark.parametrize("name", PUBLIC)
def test_public_sets_load_with_only_a_path_and_a_label(data, name):
    path = data / "classification" / f"{name}.csv.gz"
    env = gym.make("Classification-v0", path=path, label="label")
    problem = env.unwrapped.problem
    assert (len(problem.labels), problem.n_arms) == PUBLIC[name]
    assert env.reset(seed=0)[0] in env.observation_space
    table = pd.read_csv(path).drop(columns="label")
    varied = table.loc[:, table.nunique() > 1]
    assert set(problem.encoder.columns) == set(varied)
    assert set(varied.select_dtypes("number")) <= set(problem.feature_names)


def problem_of(path, **arguments):
    return gym.make("Classification-v0", path=path, **arguments).unwrapped.problem


def test_awkward_tables(data):
    folder = data / "awkward"
    assert problem_of(folder / "total.csv", label="plan").arm_names == ["free", "pro"]
    assert "segment=new" in problem_of(folder / "indexed.parquet", label="arm").feature_names
    plain = problem_of(folder / "headerless.data", header=False, label=1)
    assert (len(plain.labels), plain.arm_names) == (60, ["e", "p"])
    assert plain.notes[-1] == "context: 2, 3, 4"
    sparse = problem_of(folder / "sparse.libsvm")
    assert (len(sparse.labels), sparse.n_arms) == (60, 3)
    for name, label, cause in [
        ("formulas.xlsx", "label", "cell C2 .* save it in Excel"),
        ("headerless.data", 1, "header=False"),
        ("ads.csv", None, "--rewards all"),
        ("ads.csv", "Ad 1", "--rewards all"),
        ("ads.csv", "click", "--rewards all"),
    ]:
        with pytest.raises(ValueError, match=cause):
            problem_of(folder / name, label=label)


def test_the_account_names_all_that_is_left_out(tmp_path):
    rows = "".join(f"{70 - i},UK,note {i},{i % 3},{i},{'ab'[i % 2]}\n" for i in range(30))
    (tmp_path / "t.csv").write_text(f"Sales\nuserid,land,memo,size,old,kind\n{rows}\nSource: us\n")
    assert problem_of(tmp_path / "t.csv", label="kind", drop="old").notes == [
        "label: kind",
        "skipped 1 row (above the table): 1",
        "skipped 1 row (notes below the table): 34",
        "left out 1 column (not asked for): old",
        "left out 1 column (an id): userid",
        "left out 2 columns (no feature: constant, empty, or with no value that is common enough)"
        ": land, memo",
        "context: size",
    ]


@pytest.mark.parametrize("name", ["a.txt", "a.libsvm.bz2"])
def test_libsvm_text_and_a_sparse_array_give_the_dense_arrays_rounds(tmp_path, name):
    text = b"# comment\n+1 1:0.5 3:-2\n-1 2:7\n-1\n"
    (tmp_path / name).write_bytes(bz2.compress(text) if name.endswith("bz2") else text)
    X, y = [[0.5, 0, -2], [0, 7, 0], [0, 0, 0]], [1, -1, -1]
    for arguments in ({"path": tmp_path / name}, {"X": coo_array(X), "y": y}):
        env = gym.make("Classification-v0", **arguments)
        assert one_pass(env, 3) == {(0.5, 0, -2): "1", (0, 7, 0): "-1", (0, 0, 0): "-1"}
        check_env(env.unwrapped)


@pytest.mark.parametrize(
    ("line", "cause"),
    [("1,2 1:1", "one label"), ("2 2000000000:1", "at most 200,000"), ("2 1:nan", "finite")],
)
def test_bad_libsvm_text_is_refused(tmp_path, line, cause):
    (tmp_path / "a.txt").write_text(f"1 1:1\n{line}\n")
    with pytest.raises(ValueError, match=cause):
        problem_of(tmp_path / "a.txt")


@pytest.mark.parametrize("labels", ["Total a b a", "a Subtotal b Subtotal a"])
def test_a_total_inside_the_table_is_no_arm(labels):
    table = pd.DataFrame({"kind": labels.split()}).assign(x=lambda table: table.index % 2)
    with pytest.raises(ValueError, match="marks a total"):
        gym.make("Classification-v0", X=table, label="kind")


def test_a_folder_of_parquet_parts_is_a_table(tmp_path):
    (folder := tmp_path / "table.parquet").mkdir()
    FRAME.to_parquet(folder / "part-0.parquet")
    assert problem_of(folder, label="colour").arm_names == ["blue", "red"]
