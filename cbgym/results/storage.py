"""The folder of results: `results.json` names the runs, and `runs/*.parquet` hold them.

Runs are stored under a key, one for each environment and agent. A file is added only when it is
complete, and removed only when other files hold its runs. So the folder stays valid even if its
writer is killed.
"""

import collections
import json
import uuid
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from cbgym.base.files import atomic
from cbgym.results.curves import CurveCollector, Curves
from cbgym.results.measurements import Measurements
from cbgym.results.versions import package_versions

FORMAT, VERSION = "cbgym-results", 2
MANIFEST = "results.json"
_VIEWS = ("regret.csv", "regret.png", "report.html", "scores.csv", "summary.csv")
FILES = (MANIFEST, *_VIEWS)
"""What writing results to a folder may replace."""
_TABLES = ("regret", "reward", "optimal", "pulls")
_METRIC = "metric:"  # before its name, in the name of a column

Manifest = dict[str, Any]


def save_results(results: Measurements, folder: Path, force: bool) -> None:
    """Write the results of one run."""
    if holds_results(folder) and not force:
        raise FileExistsError(f"{folder} holds earlier results; choose another, or pass force=True")
    keys = {label: uuid.uuid4().hex for label in (*results.runs, *results.failures)}
    manifest = new_manifest(None, {results.env: entry(results, keys)})
    manifest["packages"] = results.packages or manifest["packages"]
    remove_views(folder)
    replace(folder, manifest, {keys[label]: curves for label, curves in results.runs.items()})


def holds_results(folder: Path) -> bool:
    """Whether writing results to a folder could replace anything."""
    if folder.exists() and not folder.is_dir():
        raise NotADirectoryError(f"results need a folder, and {folder} is a file")
    return any((folder / name).exists() for name in FILES)


def remove_views(folder: Path) -> None:
    """Remove the tables and plots of results that are about to be replaced."""
    for name in _VIEWS:
        (folder / name).unlink(missing_ok=True)


def new_manifest(study: str | None, environments: Mapping[str, Any]) -> Manifest:
    """The contents of `results.json`. `study` is the title of a study, and None for a run."""
    head = {"format": FORMAT, "version": VERSION, "packages": package_versions()}
    return {**head, "study": study, "environments": environments}


def entry(results: Measurements, keys: Mapping[str, str]) -> dict[str, Any]:
    """An environment's part of the manifest, given the key for each agent."""
    names = "env", "benchmark", "realised", "settings", "failures", "seeds"
    fields = {name: getattr(results, name) for name in names}
    return {**fields, "rounds": results.rounds.tolist(), "keys": dict(keys)}


def read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST
    if not path.is_file():
        raise FileNotFoundError(f"{folder} is not a folder of results: it has no {MANIFEST}")
    try:
        manifest = json.loads(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is damaged: {error}") from None
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise ValueError(f"{path} was not written by cbgym")
    if (version := manifest.get("version")) not in range(1, VERSION + 1):
        raise ValueError(f"{path} has format version {version}; upgrade cbgym to read it")
    return manifest


def read_runs(folder: Path, manifest: Manifest) -> dict[str, Curves]:
    """The runs that a manifest asks for, by key. A run that was stored twice counts once."""
    missing = {
        key: set(fields["seeds"])
        for fields in manifest["environments"].values()
        for key in fields["keys"].values()
    }
    gathered: dict[str, CurveCollector] = collections.defaultdict(CurveCollector)
    rows = [row for path in _parts(folder) for row in _read_part(path)]
    for key, curves in sorted(rows, key=lambda row: -len(row[1].seeds)):
        if missing.get(key, set()).issuperset(curves.seeds):
            missing[key].difference_update(curves.seeds)
            gathered[key].add(curves)
    return {key: collector.curves() for key, collector in gathered.items()}


def add_runs(folder: Path, rows: Iterable[tuple[str, Curves]]) -> None:
    """Store runs in one new file."""
    if not (rows := list(rows)):
        return
    columns = {
        "key": [key for key, _ in rows],
        "seeds": pa.array([curves.seeds for _, curves in rows], pa.list_(pa.uint64())),
        **{name: _nest([getattr(curves, name) for _, curves in rows]) for name in _TABLES},
        "files": [json.dumps(sorted(curves.files)) for _, curves in rows],
        "seconds": [curves.seconds for _, curves in rows],
    }
    for name in dict.fromkeys(name for _, curves in rows for name in curves.metrics):
        tables = [curves.metrics.get(name, curves.regret[:, :0]) for _, curves in rows]
        columns[_METRIC + name] = _nest(tables)
    with atomic(folder / "runs" / f"part-{uuid.uuid4().hex}.parquet") as file:
        options = {"use_dictionary": False, "write_statistics": False, "write_page_checksum": True}
        pq.write_table(pa.table(columns), file, **options)


def replace(folder: Path, manifest: Manifest, runs: Mapping[str, Curves]) -> None:
    """Make a folder hold this manifest and these runs, in one file."""
    (folder / "runs").mkdir(parents=True, exist_ok=True)
    earlier = [*_parts(folder), *folder.glob("runs/.*.draft")]  # a killed writer leaves its draft
    add_runs(folder, runs.items())
    with atomic(folder / MANIFEST) as file:
        file.write(json.dumps(manifest, indent=1).encode())
    for path in earlier:
        path.unlink()


def _parts(folder: Path) -> list[Path]:
    return sorted(folder.glob(f"runs/part-{'?' * 32}.parquet"))


def _nest(tables: list[NDArray[Any]]) -> Any:
    """Two-dimensional arrays as a column of lists of lists."""
    heights, widths = np.array([table.shape for table in tables]).T
    column = pa.array(np.concatenate([table.ravel() for table in tables]))
    for lengths in (np.repeat(widths, heights), heights):
        column = pa.LargeListArray.from_arrays(np.append(0, lengths.cumsum()), column)
    return column


def _unnest(column: Any) -> list[NDArray[Any]]:
    rows = column.combine_chunks()
    starts, values = rows.offsets.to_numpy(), rows.values.values.to_numpy()
    tables = np.split(values, rows.values.offsets.to_numpy()[starts[1:-1]])
    return [table.reshape(n, -1) for table, n in zip(tables, np.diff(starts), strict=True)]


def _read_part(path: Path) -> list[tuple[str, Curves]]:
    try:
        with pq.ParquetFile(path, page_checksum_verification=True) as file:
            table = file.read()
    except (FileNotFoundError, PermissionError):
        raise
    except (pa.ArrowException, OSError) as error:
        raise ValueError(
            f"{path} is damaged; a study replays its runs if it is deleted. {error}"
        ) from None
    tables = (_unnest(table[name]) for name in _TABLES)
    rows = zip(table["seeds"].to_pylist(), *tables, strict=True)
    extras: list[dict[str, Any]] = [{"metrics": {}} for _ in range(len(table))]
    if "seconds" in table.column_names:  # since version 2
        columns = table["files"].to_pylist(), table["seconds"].to_pylist()
        for extra, files, seconds in zip(extras, *columns, strict=True):
            extra.update(files=frozenset(map(tuple, json.loads(files))), seconds=np.array(seconds))
    for name in (name for name in table.column_names if name.startswith(_METRIC)):
        for extra, values in zip(extras, _unnest(table[name]), strict=True):
            extra["metrics"] |= {name.removeprefix(_METRIC): values} if values.size else {}
    curves = (Curves(*row, **extra) for row, extra in zip(rows, extras, strict=True))
    return list(zip(table["key"].to_pylist(), curves, strict=True))
