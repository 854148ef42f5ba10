"""What the service raises, beside a `ValueError` for bad input."""


class Conflict(ValueError):
    """An event id that already stands for another request, or a change during an erasure."""


class StorageError(OSError):
    """The database cannot be opened or written. The call was not acknowledged: try it again."""
