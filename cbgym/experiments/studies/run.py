"""`cbgym.run_study`."""

import collections
import contextlib
import dataclasses
import os
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from pathlib import Path

import filelock

from cbgym.base.spreadsheets import write_csv
from cbgym.experiments.results import StudyResults, assemble
from cbgym.experiments.run import Agents, progress_bar
from cbgym.experiments.studies import files
from cbgym.experiments.studies.plan import Plan, make_plan
from cbgym.experiments.studies.reading import Study
from cbgym.experiments.workers import pools
from cbgym.experiments.workers.batches import Pool, play_cells
from cbgym.results import storage
from cbgym.results.curves import CurveCollector, Curves


def run_study(
    study: Study,
    out: str | os.PathLike[str],
    *,
    agents: Agents | None = None,
    seeds: int | Sequence[int] | None = None,
    n_jobs: int | None = None,
    scheduler: str | None = None,
    force: bool = False,
    report: bool = True,
    progress: bool = False,
) -> StudyResults:
    """Play every agent in every environment, with the very numbers that `cbgym.run` gives.

    Runs are stored as they finish, and those that `out` already holds are not played again.
    An agent that fails is listed in the result's `failures`, and the others carry on.

    Args:
        study: A TOML file, a dict of the same shape, or `"standard"` for the standard benchmark.
        out: The folder for the results.
        agents: Agents to add to the study's own, in any form that `cbgym.run` takes.
        seeds: A count or a list, in place of the study's own.
        n_jobs: The number of processes; by default one for each core. 1 plays in this process.
        scheduler: The address of a Dask scheduler, whose workers then play the runs.
        force: Whether to drop results in `out` that this study does not include.
        report: Whether to write `report.html` in `out`.
        progress: Whether to show a progress bar.
    """
    if scheduler is not None and n_jobs is not None:
        raise ValueError("a scheduler's workers set the number of jobs; give one or the other")
    n_jobs = pools.count_jobs(-1 if n_jobs is None else n_jobs)
    plan, folder = make_plan(study, agents, seeds), Path(out)
    with contextlib.closing(_pool(plan, n_jobs, scheduler)) as pool, _locked(folder):
        stored = _reusable(plan, folder, force)
        storage.remove_views(folder)
        storage.replace(folder, plan.manifest, stored)
        try:
            runs, failed = _play(plan, stored, pool, folder, progress)
        except CancelledError:
            raise ConnectionError(f"lost the scheduler; finished runs are kept in {out}") from None
        for entry in plan.manifest["environments"].values():
            entry["failures"] = {
                a: failed[key] for a, key in entry["keys"].items() if key in failed
            }
        storage.replace(folder, plan.manifest, runs)
        results: StudyResults = assemble(plan.manifest, runs)
        write_csv(results.summary().reset_index(), folder / "summary.csv")
        if not (scores := results.scores()).empty:
            write_csv(scores.reset_index(allow_duplicates=True), folder / "scores.csv")
        if report:
            results.report(folder / "report.html")
    return results


def _pool(plan: Plan, n_jobs: int, scheduler: str | None) -> Pool:
    if scheduler is None and n_jobs == 1:
        return pools.ThisProcess()
    can_send = pools.can_pickle([(cell.setting, cell.factory) for cell in plan.cells])
    if scheduler is None:
        return pools.Processes(n_jobs) if can_send else pools.ThisProcess()
    if not can_send:
        raise ValueError("an agent or environment cannot be pickled, so it cannot be sent to Dask")
    return pools.Dask(scheduler)


@contextlib.contextmanager
def _locked(folder: Path) -> Iterator[None]:
    storage.holds_results(folder)  # refuses a file
    try:
        lock = filelock.FileLock(folder / ".lock").acquire(blocking=False)
    except filelock.Timeout:
        raise OSError(f"another study is writing to {folder}") from None
    with lock:
        yield


def _reusable(plan: Plan, folder: Path, force: bool) -> dict[str, Curves]:
    """The stored runs that the plan includes. To drop any other results takes `force`."""
    hint = "Choose another folder, or replace them with --force (force=True)"
    try:
        earlier = storage.read_manifest(folder)
    except (FileNotFoundError, ValueError) as error:
        if storage.holds_results(folder) and not force:
            raise FileExistsError(f"{error}, and files there are in the way. {hint}") from None
        earlier = {"environments": {}}
    wanted = {cell.key: set(cell.seeds) for cell in plan.cells}
    stored = storage.read_runs(folder, earlier)
    kept = {key: c for key, c in stored.items() if wanted.get(key, set()).issuperset(c.seeds)}
    edited = {key: files.changed(curves.files, plan.home) for key, curves in kept.items()}
    # The agents of a grid may share what one of them has read.
    families = {cell.family for cell in plan.cells if edited.get(cell.key)}
    kept = {c.key: kept[c.key] for c in plan.cells if c.key in kept and c.family not in families}
    stale = [
        f"{agent} on {env}"
        for env, entry in earlier["environments"].items()
        for agent, key in entry["keys"].items()
        if key in stored and key not in kept and agent not in entry["failures"]
    ]
    if stale and not force:
        named = ", ".join(stale[:3]) + (f" and {len(stale) - 3} more" if stale[3:] else "")
        cause = next((f" {paths[0]} has changed." for paths in edited.values() if paths), "")
        raise FileExistsError(
            f"{folder} holds results from other settings, code or versions: {named}.{cause} "
            f"{hint}, which keeps the runs that still apply"
        )
    return kept


def _play(
    plan: Plan, stored: dict[str, Curves], pool: Pool, folder: Path, progress: bool
) -> tuple[dict[str, Curves], dict[str, str]]:
    """Play and store what is missing. Returns all runs and the tracebacks, both by key."""
    gathered = collections.defaultdict(
        CurveCollector, {k: CurveCollector([c]) for k, c in stored.items()}
    )
    work, rounds = [], {cell.key: cell.setting.rounds for cell in plan.cells}
    failed: dict[str, str] = {}
    named = {cell.key: plan.named[cell.family] for cell in plan.cells}

    def with_files(key: str, curves: Curves) -> tuple[str, Curves]:
        opened = files.portable(curves.files | named[key], plan.home)
        return key, dataclasses.replace(curves, files=opened)

    for cell in plan.cells:
        done = set(stored[cell.key].seeds if cell.key in stored else ())
        if missing := [seed for seed in cell.seeds if seed not in done]:
            work.append((cell, missing))
    with progress_bar(progress, sum(rounds[cell.key] * len(seeds) for cell, seeds in work)) as tick:
        for outcomes in play_cells(work, pool):
            played = [with_files(*pair) for each in outcomes for pair in each.played.items()]
            storage.add_runs(folder, played)
            failed |= {key: why.traceback for each in outcomes for key, why in each.failed.items()}
            for key, curves in played:
                gathered[key].add(curves)
                tick(rounds[key] * len(curves.seeds))
    return {key: collector.curves() for key, collector in gathered.items()}, failed
