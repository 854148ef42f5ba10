"""The options that several commands take."""

from typing import Annotated

from typer import Option

Settings = Annotated[
    list[str] | None,
    Option("--set", metavar="NAME=VALUE", help="An environment parameter; may be repeated."),
]
FreshInstances = Annotated[
    bool, Option("--fresh-instances", help="Draw a new problem for each seed.")
]
Jobs = Annotated[int | None, Option(help="Cores; by default all, where that pays.")]
Header = Annotated[bool, Option(help="Whether a table has a header; if not, columns count from 1.")]
Sheet = Annotated[str | None, Option(help="The sheet of a workbook.")]
Decimal = Annotated[str | None, Option(help="A table's decimal mark, where it is in doubt.")]
