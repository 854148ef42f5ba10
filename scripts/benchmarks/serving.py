"""The decision service over HTTP, by the wall clock, with 32 connections and 10 arms.

Every decision is synced to disk. Waits are short, so each figure includes joining and learning from
every decision. The client, and PostgreSQL, share the machine with the server.
"""

import asyncio
import itertools
import json
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from service_harness import PREFIX, Client, launch, running
from throwaway_postgres import postgres

from .service import WAIT, requests, wall
from .timing import Job, Row

ALL_CORES = True
CONNECTIONS, REQUESTS = 32, 4000
BARE_SERVER = """
import asyncio, socket, sys, fastapi, psycopg, uvicorn
app, pool = fastapi.FastAPI(), asyncio.Queue()
async def empty():
    return fastapi.Response(status_code=201)
async def insert(request: fastapi.Request):
    connect = psycopg.AsyncConnection.connect
    db = await (connect(sys.argv[1], autocommit=True) if pool.empty() else pool.get())
    await db.execute("INSERT INTO bare (body) VALUES (%s)", [await request.body()])
    pool.put_nowait(db)
    return fastapi.Response(status_code=201)
app.post("/personalizer/v1.0/rank")(insert if sys.argv[1:] else empty)
listener = socket.create_server(("127.0.0.1", 0))
listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
print(f"http://127.0.0.1:{listener.getsockname()[1]}", flush=True)
options = dict(access_log=False, proxy_headers=False, server_header=False, log_level="warning")
uvicorn.Server(uvicorn.Config(app, **options)).run([listener])
"""


def bodies(rounds: list, registered: bool = False) -> list[dict]:
    return [
        {
            "contextFeatures": [context],
            "actions": [
                {"id": id} | ({} if registered else {"features": [f]}) for id, f in arms.items()
            ],
        }
        for context, arms in rounds
    ]


def calling(port: int, sent: list[dict], delays: list[float]) -> Job:
    """Each connection sends its next request when the last is answered."""
    head = f"POST {PREFIX}/rank HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n"
    texts = map(json.dumps, sent)
    messages = [f"{head}Content-Length: {len(text)}\r\n\r\n{text}".encode() for text in texts]

    async def connection(waiting: Iterator[bytes]) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for message in waiting:
            began = time.perf_counter()
            writer.write(message)
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 201"), head
            await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
            delays.append(time.perf_counter() - began)
        writer.close()

    async def run() -> None:
        waiting = itertools.islice(itertools.cycle(messages), REQUESTS)
        await asyncio.gather(*(connection(waiting) for _ in range(CONNECTIONS)))

    return Job(lambda: asyncio.run(run()), REQUESTS)


def compare(store: str, location: Path | str, rival: str, *arguments: str) -> Iterator[Row]:
    steady, command = requests(1000), [sys.executable, "-c", BARE_SERVER, *arguments]
    with (
        running(subprocess.Popen(command, stdout=subprocess.PIPE, text=True)) as bare,
        running(launch(location, "--reward-wait", str(WAIT))) as ours,
    ):
        for label, sent in [
            ("", bodies(steady)),
            (", arm features ever new", bodies(requests(REQUESTS, fresh_arms=True))),
            (", registered arms", bodies(steady, registered=True)),
        ]:
            if "registered" in label:
                Client(ours).send("PUT", "/catalogue", {"actions": bodies(steady)[0]["actions"]})
            delays: list[float] = []
            jobs = calling(ours, sent, delays), calling(bare, sent, [])
            row = wall(store + label, jobs[0], rival, jobs[1], 0.5, repeats=3)
            p99, longest = 1000 * np.quantile(delays[REQUESTS:], [0.99, 1])
            yield row._replace(note=f"p99 {p99:.0f} ms, longest {longest:.0f} ms")


def rows() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        yield from compare("SQLite", Path(folder, "a.db"), "an empty FastAPI route")
    with postgres() as server:
        server.run("CREATE TABLE bare (number bigserial PRIMARY KEY, body bytea)")
        yield from compare("PostgreSQL", server.url, "a route that inserts one row", server.url)
