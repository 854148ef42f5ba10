"""The tables of format 2, written once for SQLite and PostgreSQL."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from cbgym.logs.database.connection import Connection
from cbgym.logs.errors import LogError

FORMAT = 2
APPLICATION = int.from_bytes(b"cbgy")
PAGE = 2000  # how many decisions are read at a time
TABLES = "facts", "items", "menus", "decisions", "strays", "versions", "checkpoints", "requests"
_SCHEMA = """
-- Settings and counts. Decisions up to the number 'joined' are final.
CREATE TABLE facts (name TEXT PRIMARY KEY, value {number} NOT NULL) {no_rowid};
-- A request with several slots has a row for each.
CREATE TABLE decisions (
    number {key},
    time {real} NOT NULL,         -- seconds since 1970
    deadline {real} NOT NULL,     -- on the service's own clock, which stops during an outage
    updates BIGINT NOT NULL,      -- how many rounds the model had learned from
    probability {real} NOT NULL,  -- of the arm that was chosen
    floor {real} NOT NULL,        -- any arm's probability is floor + scale * its share
    scale {real} NOT NULL,
    reward {real} NOT NULL,       -- the default, unless rewarded
    menu BIGINT,                  -- the arms, if they are not in this row
    version INTEGER NOT NULL,     -- the model that decided
    chosen INTEGER NOT NULL,      -- a place among the arms, from 0
    position SMALLINT NOT NULL,   -- the slot, from 0
    active SMALLINT NOT NULL,
    rewarded SMALLINT NOT NULL,
    baseline SMALLINT,            -- 1 if it chose as the caller would have; null if it could not
    id {id} NOT NULL,
    slot TEXT NOT NULL,           -- the slot's id, or '' for a single decision
    arm TEXT NOT NULL,            -- the id of the arm that was chosen
    context {blob} NOT NULL,      -- a JSON object
    arms {blob},                  -- see menus.py
    excluded {blob},              -- an array: the places that the request ruled out for this slot
    ranking {blob} NOT NULL,      -- an array: places, in the order of the answer
    shares {blob} NOT NULL        -- an array: a number for each place in the ranking
);
CREATE UNIQUE INDEX event_ids ON decisions (id, position);
-- Arms that several decisions offer. Only those with numbers from `menu` to `until` refer to it.
CREATE TABLE menus (menu {key}, until BIGINT NOT NULL, arms {blob} NOT NULL);
-- The registered arms. An arm whose features change gets a new row.
CREATE TABLE items (
    item {key},
    id TEXT NOT NULL,
    is_number SMALLINT NOT NULL,  -- 1 if the id was given as a whole number
    features {blob} NOT NULL,     -- a JSON object
    added INTEGER NOT NULL,       -- the first version of the catalogue that has it
    removed INTEGER,              -- the first that lacks it
    until BIGINT                  -- the last decision before it was removed
);
CREATE INDEX item_ids ON items (removed, id, added, is_number);
-- Rewards, and activations (with no value), that were early, late or repeated.
CREATE TABLE strays (
    stray {key},
    id {id} NOT NULL,
    slot TEXT NOT NULL,
    time {real} NOT NULL,
    deadline {real} NOT NULL,     -- until when an early one waits for its decision
    value {real},
    outcome TEXT NOT NULL
);
CREATE INDEX stray_ids ON strays (id);
CREATE TABLE versions (
    version {key},
    time {real} NOT NULL,
    origin TEXT NOT NULL,
    learning SMALLINT NOT NULL,
    features {blob} NOT NULL,     -- JSON: the names of a plain agent's context entries, or null
    start BIGINT NOT NULL,        -- it learns from the decisions after this one
    inherited {blob} NOT NULL     -- JSON: the ranges [after, until] that it had learned before
);
CREATE TABLE checkpoints (
    checkpoint {key},
    version INTEGER NOT NULL,
    time {real} NOT NULL,
    joined BIGINT NOT NULL,       -- the last decision that it has been through
    updates BIGINT NOT NULL,
    agent {blob} NOT NULL         -- a saved agent, compressed with Zstandard
);
-- HTTP requests, counted by how long they took.
CREATE TABLE requests (
    route TEXT NOT NULL,
    status INTEGER NOT NULL,
    bound {real} NOT NULL,        -- the upper end of a bucket, in seconds
    count BIGINT NOT NULL,
    seconds {real} NOT NULL,
    PRIMARY KEY (route, status, bound)
) {no_rowid};
INSERT INTO facts VALUES ('format', {format});
"""
SQLITE = f"PRAGMA application_id = {APPLICATION}; PRAGMA user_version = {FORMAT};" + _SCHEMA.format(
    key="INTEGER PRIMARY KEY",
    real="REAL",
    number="",
    id="TEXT",
    blob="BLOB",
    no_rowid="WITHOUT ROWID",
    format=FORMAT,
)
POSTGRES = _SCHEMA.format(
    key="BIGINT PRIMARY KEY",
    real="FLOAT8",
    number="FLOAT8",
    id='TEXT COLLATE "C"',
    blob="BYTEA",
    no_rowid="",
    format=FORMAT,
) + (  # The planner's statistics would keep samples of erased decisions.
    "ALTER TABLE decisions ALTER id SET STATISTICS 0, ALTER context SET STATISTICS 0, "
    "ALTER arms SET STATISTICS 0; ALTER TABLE menus ALTER arms SET STATISTICS 0; "
    "ALTER TABLE strays ALTER id SET STATISTICS 0;"
)


class Row(NamedTuple):
    """A row of `decisions`. When it is read, `arms` is filled in from its menu."""

    number: int
    time: float
    deadline: float
    updates: int
    probability: float
    floor: float
    scale: float
    reward: float
    menu: int | None
    version: int
    chosen: int
    position: int
    active: int
    rewarded: int
    baseline: int | None
    id: str
    slot: str
    arm: str
    context: bytes
    arms: bytes
    excluded: bytes | None
    ranking: bytes
    shares: bytes


class Facts(dict[str, Any]):
    """The table `facts`. One that was never set is 0."""

    @classmethod
    def read(cls, db: Connection) -> "Facts":
        return cls.of(db.rows("SELECT name, value FROM facts"))

    @classmethod
    def of(cls, rows: list[tuple[str, float]]) -> "Facts":
        """PostgreSQL keeps whole numbers as floats."""
        return cls({name: int(x) if x % 1 == 0 and abs(x) < 2**53 else x for name, x in rows})

    def __missing__(self, name: str) -> int:
        return 0


def check_version(version: int) -> None:
    if not 1 <= version <= FORMAT:
        raise LogError(f"it has format {version}, and this cbgym reads {FORMAT}; upgrade cbgym")


def select(columns: str = ", ".join(Row._fields)) -> str:
    """The start of a query on `decisions`, in which `arms` comes from the row or from its menu."""
    arms = "coalesce(arms, (SELECT menus.arms FROM menus WHERE menus.menu = decisions.menu))"
    listed = (arms if column == "arms" else column for column in columns.split(", "))
    return f"SELECT {', '.join(listed)} FROM decisions"


def decisions(db: Connection, columns: str, after: int, until: int) -> Iterator[Any]:
    """These columns, of which the first is `number`, for a range of decisions in order."""
    query = f"{select(columns)} WHERE number > ? AND number <= ? ORDER BY number LIMIT {PAGE}"
    while after < until and (page := db.rows(query, after, until)):
        yield from page
        after = page[-1][0]


def last_number(db: Connection, facts: Facts) -> int:
    """The number of the latest decision, which may have been removed since."""
    (last,) = db.rows("SELECT max(number) FROM decisions")[0]
    return int(max(last or 0, facts["last_removed"]))


def count_waiting(facts: Facts, last: int) -> int:
    """How many decisions still wait for a reward, if the latest has this number."""
    final = facts["rewarded"] + facts["defaulted"] + facts["never_activated"]
    return int(last - facts["forgotten"] - facts["pruned"] - final)
