"""The wheel."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent


def test_the_wheel_is_whole_and_runs_with_no_writable_cache(tmp_path):
    source, site = tmp_path / "source", tmp_path / "site"
    for folder in ("cbgym", "agents"):
        shutil.copytree(
            ROOT / folder, source / folder, ignore=shutil.ignore_patterns("__pycache__")
        )
    for file in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, source)
    expected = {
        f"cbgym/{path.relative_to(source).as_posix().removeprefix('cbgym/')}"
        for path in source.glob("*/**/*")
        if path.is_file()
    }
    build = [sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path]
    subprocess.run(build, cwd=source, check=True, capture_output=True)
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info/" not in name} == expected
        wheel.extractall(site)

    # A file in the way of each cache folder stops even root from writing there.
    for package in site.rglob("__init__.py"):
        (package.parent / "__pycache__").touch()
    blocked = os.fspath(site / "cbgym" / "__pycache__")
    program = (
        "import cbgym.agents; print(cbgym.agents.__file__,"
        "cbgym.run('BernoulliBandit-v0', ['ucb'], rounds=9).rounds[-1])"
    )
    variables = os.environ | {
        "PYTHONPATH": os.fspath(site),
        "HOME": blocked,
        "XDG_CACHE_HOME": blocked,
    }
    output = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=variables, text=True
    )
    assert output.split() == [os.fspath(site / "cbgym/agents/__init__.py"), "9"]


def test_with_no_extras_help_works_and_each_feature_names_its_extra(tmp_path):
    program = """
import pydoc, sys
sys.modules |= dict.fromkeys(["stable_baselines3", "sb3_contrib", "fastapi", "psycopg"])
import cbgym
assert cbgym.service.rebuild and cbgym.classroom.grade and cbgym.tables.read_table
assert "Bandit environments" in pydoc.render_doc(cbgym)
for use in (
    lambda: cbgym.RegretCallback,
    lambda: cbgym.run("LinearContextual-v0", ["ppo"], rounds=10, seeds=1),
    lambda: __import__("cbgym.service.server"),
    lambda: cbgym.DecisionService("postgresql:///unused"),
):
    try:
        use()
    except ImportError as error:
        print(error)
"""
    output = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True)
    assert re.findall(r"\[(\w+)\]", output) == ["sb3", "sb3", "serve", "postgres"]
