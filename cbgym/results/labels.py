"""The settings in a label such as `linucb:alpha=2`, as a study's grids write them."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from cbgym.agent.names import split_settings

if TYPE_CHECKING:
    import pandas as pd


def split_label(label: str) -> tuple[str, dict[str, Any]]:
    """A label's name and its parameters. Values other than numbers and booleans stay text.

    >>> split_label("linucb:alpha=2:intercept=False:size=[1, 2]")
    ('linucb', {'alpha': 2, 'intercept': False, 'size': '[1, 2]'})
    """
    name, settings = split_settings(label)
    return name, {key: v if isinstance(v, int | float) else str(v) for key, v in settings.items()}


def without(label: str, parameter: str) -> str:
    """A label with one parameter left out."""
    name, values = split_label(label)
    return name + "".join(f":{key}={v}" for key, v in values.items() if key != parameter)


def add_parameters(
    table: "pd.DataFrame", rows: Iterable[Mapping[str, Any]], prefix: str
) -> "pd.DataFrame":
    """A table with a column for each parameter. A name that is taken gets the prefix."""
    import pandas as pd

    parameters = pd.DataFrame(list(rows), table.index)
    taken = {*table.columns, *table.index.names}
    parameters.columns = [prefix + name if name in taken else name for name in parameters.columns]
    return pd.concat([table, parameters], axis=1)
