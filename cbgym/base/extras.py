"""The error for an optional dependency that is not installed."""


def missing_extra(what: str, extra: str) -> ImportError:
    # cbgym is not on PyPI, so `pip install cbgym[extra]` could fetch someone else's package.
    return ImportError(f'{what} needs an extra: run pip install ".[{extra}]" in a clone of cbgym')
