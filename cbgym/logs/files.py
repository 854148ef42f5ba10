"""`read_log`: which reader a source needs."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from cbgym.base.arguments import choice
from cbgym.features import Encoder, TableError
from cbgym.features.rows import is_table
from cbgym.features.tables.columns import Column, Columns
from cbgym.features.tables.unpacking import Content, first_lines, reading
from cbgym.logs import ccb, database, dsjson, open_bandit, r6, tabular, vw
from cbgym.logs.arms import Arm
from cbgym.logs.database.location import is_url, locate, shown
from cbgym.logs.errors import LogError
from cbgym.logs.log import Log

FORMATS = ("table", "dsjson", "vw", "vw-cb", "vw-adf", "vw-eval", "vw-ccb", "r6", "service")
_PARSERS = {"dsjson": dsjson.parse, "r6": r6.parse, "vw-ccb": ccb.parse}
_TABLES = {".csv", ".tsv", ".parquet", ".pq", ".xlsx", ".xlsm", ".xls", ".ods"}
_DSJSON_ROUND = re.compile(r'\{\s*"_label_')
_CCB_LINE = re.compile(r"ccb +(shared|action|slot)\b")
_R6_ROUND = re.compile(r"\d+\s+\S+\s+\d\s+\|user\b")
_VW_ROUND = re.compile(r"(\S+ +)?[^\s:|]+:-?[\d.]+:(0?\.\d+|1|1\.0\d*) +\|")
_VW_LINE = re.compile(r"\||shared\s*(\||$)|'\S*\s*\||\d+[: ][^|]*\||\d+:\S+:\S+$")


def read_log(
    source: Any,
    *,
    action: Column | None = None,
    reward: Column | None = None,
    cost: Column | None = None,
    probability: Column | float | None = None,
    available: Column | None = None,
    lists: Column | None = None,
    context: Columns | None = None,
    arms: Sequence[Arm] | None = None,
    n_arms: int | None = None,
    arm_features: Any = None,
    encoder: Encoder | None = None,
    estimate_probabilities: bool = False,
    format: str | None = None,
    header: bool = True,
    sheet: str | None = None,
    decimal: str | None = None,
) -> Log:
    """Read a table, Vowpal Wabbit text or JSON, a Yahoo R6 log or a service's database.

    A table's columns are found by their usual names, in any letter case, unless named here.

    Args:
        source: A path, a DataFrame, a dict of columns or the Open Bandit Pipeline's dict.
        action: The column of arms played.
        reward: The column of rewards.
        cost: In place of `reward`, a column in which lower is better.
        probability: The column of propensities, or one number for every round, such as 0.5.
        available: A column that lists the available arms, as `a|b|c`.
        lists: For a log of lists, with a row for each slot: the column that names the list.
        context: The columns that were known before each choice; by default, the rest.
        arms: All arms, in the order of a policy's columns.
        n_arms: Says that the arms are numbered from 0 to `n_arms - 1`, played or not.
        arm_features: The arms' features: a table or its file, with a row for each arm, or a dict
            from each arm to its features.
        encoder: Another log's encoder, to give the same contexts for the same features.
        estimate_probabilities: Fit a model of the logger if the log has no propensities.
        format: `"table"`, `"dsjson"`, `"vw"`, `"vw-cb"`, `"vw-adf"`, `"vw-eval"`, `"vw-ccb"`,
            `"r6"` or `"service"`; by default it is guessed from the file's name and first lines.
        header: Whether a table has a row of names. If not, its columns are numbered from 1.
        sheet: The sheet to read, where a workbook has several tables.
        decimal: A table's decimal mark, `"."` or `","`, where the file does not show it.

    >>> read_log(pd.DataFrame({"Arm": ["b", "a"], "Click": [1, 0], "Propensity": 0.5})).arms
    ['a', 'b']
    """
    columns = {
        "action": action,
        "reward": reward,
        "cost": cost,
        "probability": probability,
        "available": available,
        "lists": lists,
    }
    options: dict[str, Any] = {"encoder": encoder, "estimate_probabilities": estimate_probabilities}
    options["arm_features"] = arm_features
    layout = {"header": header, "sheet": sheet, "decimal": decimal}
    if reward and cost:
        raise LogError("name a column of rewards or one of costs, not both")
    path: Any = None
    if isinstance(source, Mapping) and open_bandit.KEYS.isdisjoint(source):
        source = pd.DataFrame(source)
    if isinstance(source, Mapping):
        format = "dict"
    elif is_table(source):
        format = "table"
    else:
        path = Path(source).expanduser()
    if is_url(source):
        path, format = locate(str(source)), "service"
    try:
        if path is not None:
            format = choice("format", format or (_format_of(path) if header else "table"), FORMATS)
            format = "vw-ccb" if format == "vw" and _format_of(path) == "vw-ccb" else format
        if format != "table" and (context is not None or any(columns.values())):
            raise LogError(f"it is not a table but {format}, which has no columns to name")
        if isinstance(source, Mapping):
            return open_bandit.read(source, arms, n_arms, **options)
        if path is None or format == "table":
            return tabular.read(source, columns, context, arms, n_arms, layout, **options)
        if format == "service":
            return database.read(path, arms, n_arms, **options)
        with reading(path):
            lines = Content(path).lines()
            parse = _PARSERS.get(str(format))
            rounds = parse(lines) if parse else vw.parse(lines, str(format))
        return rounds.build(arms, n_arms, **options)
    except (LogError, TableError) as error:
        named = path is None or str(error).startswith("cannot read")
        raise LogError(str(error) if named else f"cannot read {shown(path)}: {error}") from None


def _format_of(path: Path) -> str:
    if _TABLES.intersection(suffix.lower() for suffix in path.suffixes[-2:]):
        return "table"
    if database.is_database(path):
        return "service"
    # Later lines count too, so that a title on the first line is reported by the right parser.
    with reading(path):
        first, *later = first_lines(path) or [""]
    if first.startswith(("{", "[")) or any(map(_DSJSON_ROUND.match, later)):
        return "dsjson"
    if any(map(_CCB_LINE.match, [first, *later])):
        return "vw-ccb"
    if any(map(_R6_ROUND.match, [first, *later])):
        return "r6"
    if (
        _VW_LINE.match(first)
        or ".vw" in path.suffixes
        or any(map(_VW_ROUND.match, [first, *later]))
    ):
        return "vw"
    return "table"
