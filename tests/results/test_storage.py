import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

import cbgym

finals = st.lists(st.floats(-1e300, 1e300), min_size=1, max_size=4)


@given(st.dictionaries(st.text(), finals, min_size=1, max_size=3))
def test_any_results_come_back_exactly(made_up, tmp_path_factory, finals):
    results, folder = made_up(finals), tmp_path_factory.mktemp("results")
    results.save(folder)
    loaded = cbgym.load_results(folder)
    assert list(loaded.runs) == list(finals)
    for label, curves in results.runs.items():
        np.testing.assert_equal(vars(loaded.runs[label]), vars(curves))


def test_a_run_keeps_its_settings_and_versions(tmp_path):
    means = {"means": np.array([0.25, 0.5])}
    cbgym.run("BernoulliBandit-v0", {"u": "ucb:alpha=2"}, rounds=9, env_kwargs=means).save(tmp_path)
    loaded = cbgym.load_results(tmp_path)
    assert loaded.settings["env_kwargs"] == {"means": [0.25, 0.5]}
    assert loaded.settings["agents"] == {"u": "UCB:alpha=2"}
    assert loaded.packages["numpy"] == np.__version__


def test_only_force_replaces_results(made_up, tmp_path):
    made_up({"old": [1]}).save(tmp_path)
    with pytest.raises(FileExistsError, match="force=True"):
        made_up({"new": [2]}).save(tmp_path)
    assert list(cbgym.load_results(tmp_path).runs) == ["old"]
    made_up({"new": [2]}).save(tmp_path, force=True)
    assert list(cbgym.load_results(tmp_path).runs) == ["new"]


def test_format_version_1_opens_and_a_later_one_is_refused(tmp_path):
    environment = {"env": "E-v0", "benchmark": "best-arm", "realised": False, "settings": {}}
    environment |= {"failures": {}, "seeds": [5, 4], "rounds": [1, 4], "keys": {"agent": "k"}}
    manifest = {"format": "cbgym-results", "version": 1, "packages": {}, "study": "Title"}
    manifest["environments"] = {"label": environment}
    (tmp_path / "results.json").write_text(json.dumps(manifest))
    (tmp_path / "runs").mkdir()
    row = {"key": "k", "seeds": [4, 5], "pulls": [[1, 1], [6, 2]]}
    row |= dict.fromkeys(("regret", "reward", "optimal"), ((0.0, 1.0), (1.0, 3.0)))
    pq.write_table(pa.Table.from_pylist([row]), tmp_path / f"runs/part-{'0' * 32}.parquet")
    assert cbgym.load_results(tmp_path)["label"].regret["agent"].tolist() == [[1, 3], [0, 1]]
    (tmp_path / "results.json").write_text(json.dumps(manifest | {"version": 3}))
    with pytest.raises(ValueError, match="upgrade cbgym"):
        cbgym.load_results(tmp_path)


def test_damage_is_named(made_up, tmp_path):
    with pytest.raises(FileNotFoundError, match="not a folder of results"):
        cbgym.load_results(tmp_path)
    made_up({"a": [1, 2]}).save(tmp_path)
    part = next(tmp_path.glob("runs/*"))
    whole = bytearray(part.read_bytes())
    whole[len(whole) // 4] ^= 1
    for damaged in (whole, whole[:-20]):
        part.write_bytes(damaged)
        with pytest.raises(ValueError, match=f"{part.name} is damaged"):
            cbgym.load_results(tmp_path)
    part.unlink()
    with pytest.raises(FileNotFoundError, match="missing"):
        cbgym.load_results(tmp_path)
