"""The student's process. It reads pickled requests, and answers each with a line of JSON."""

import json
import os
import pickle
import random
import signal
import sys
import traceback
import types
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from cbgym.base.processes import end_with
from cbgym.classroom.notebooks import CELL, run_definitions

NOT_WRITTEN = "is not written yet"
LIBRARIES = tuple(
    f"{each}{os.sep}" for each in (Path(np.__file__).parents[1], Path(__file__).parents[1])
)


class Refusal(BaseException):
    """A message for the student, which their own `except Exception` does not catch."""


class Worker:
    """The student's code, and the agents built from it. Each public method is a request."""

    def __init__(self) -> None:
        self._module = sys.modules["submission"] = types.ModuleType("submission")
        self._agents: list[Any] = []
        self._folder = ""
        self._off_limits: tuple[str, ...] = ()

    def load(self, path: Path, parts: Sequence[str], off_limits: Sequence[str]) -> None:
        self._folder, self._off_limits = str(path.parent), tuple(f"{name}." for name in off_limits)
        sys.path.append(self._folder)  # for the student's other files
        self._module.__file__ = str(path)
        self.begin()
        if path.suffix.lower() == ".ipynb":
            run_definitions(path, parts, vars(self._module))
        else:
            exec(compile(path.read_bytes(), path, "exec"), vars(self._module))

    def begin(self) -> int:
        """Start a check, and return this process's id.

        The global random streams restart, so code that uses them gets the same marks each time.
        """
        self._agents.clear()
        random.seed(0)
        np.random.seed(0)  # noqa: NPY002
        return os.getpid()

    def call(self, part: str, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        if not callable(getattr(self._module, part, None)):
            raise Refusal(f"Your file does not define {part}. Keep the starter's names.")
        sys.setprofile(self._guard)
        try:
            return getattr(self._module, part)(*args, **kwargs)
        finally:
            sys.setprofile(None)

    def build(self, part: str, args: Sequence[Any], kwargs: dict[str, Any]) -> int:
        self._agents.append(self.call(part, args, kwargs))
        return len(self._agents) - 1

    def ask(self, agent: int, method: str, args: Sequence[Any]) -> Any:
        return getattr(self._agents[agent], method)(*args)

    def update(self, agent: int, context: bytes, arm: int, reward: float) -> None:
        self._agents[agent].update(np.frombuffer(context, np.float32).copy(), arm, reward)

    def act(self, agent: int, context: bytes, after: tuple[bytes, int, float] | None) -> Any:
        """A round in one request, since each request costs more than most agents' work."""
        if after:
            self.update(agent, *after)
        return self._agents[agent].act(np.frombuffer(context, np.float32).copy())

    def acts(self, agent: int, context: bytes, calls: int, until: int | None) -> list[Any]:
        """The answers of many calls of `act`. It stops early once the arm `until` is played."""
        arms = []
        for _ in range(calls):
            arms.append(arm := self.act(agent, context, None))
            if isinstance(arm, int | np.integer) and arm == until:
                break
        return arms

    def _guard(self, frame: types.FrameType, event: str, _: object) -> None:
        module = frame.f_globals.get("__name__")
        if event == "call" and f"{module}.".startswith(self._off_limits):
            raise Refusal(f"This is built on {module}, which holds the answer. Write your own.")

    def where(self, stack: traceback.StackSummary) -> str:
        """The last few of the student's own lines in a stack."""
        lines = [
            f"\n  {Path(frame.filename).name}, line {frame.lineno}, in {frame.name}: {frame.line}"
            for frame in stack
            if frame.filename.startswith((self._folder + os.sep, CELL))
            and not frame.filename.startswith(LIBRARIES)
        ]
        return "".join(lines[-3:])

    def explain(self, error: BaseException) -> str:
        """What went wrong, and where."""
        if isinstance(error, Refusal):
            return str(error)
        stack = traceback.extract_tb(error.__traceback__)
        if isinstance(error, NotImplementedError):
            return f"`{stack[-1].name}` {NOT_WRITTEN}: it raises NotImplementedError."
        if isinstance(error, SyntaxError) and error.lineno is None:  # such as a file in UTF-16
            return f"Python cannot read it: {error.msg}. Save it as plain text in UTF-8."
        if isinstance(error, SyntaxError):
            place = f"{Path(error.filename or '').name}, line {error.lineno}"
            return f"Python cannot read {place}: {error.msg}\n  {(error.text or '').strip()}"
        what = traceback.format_exception_only(error)[0].strip()[:500]
        if isinstance(error, SystemExit | EOFError):
            what += " (the grader cannot go on after exit(), and types nothing into input())"
        elif isinstance(error, TypeError | AttributeError) and stack[-1].filename == __file__:
            what += " (keep the starter's methods and their arguments)"
        return f"Your code raised {what}{self.where(stack)}"


def _plain(value: object) -> object:
    """What JSON cannot hold: an array becomes a list, and anything else is described."""
    return value.tolist() if hasattr(value, "tolist") else f"<{type(value).__name__}>"


encode: Callable[[object], str] = json.JSONEncoder(default=_plain).encode


def serve() -> None:
    """Answer requests until the grader closes the pipe."""
    requests, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "w", buffering=1)
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):  # the student's input() and print() must not touch the pipes
        os.dup2(nowhere, stream)
    sys.dont_write_bytecode = True
    os.chdir(sys.argv.pop())
    sys.modules["cbgym.classroom.assignments"] = None  # type: ignore[assignment]  # the formulas
    worker = Worker()

    def stop(_: int, frame: types.FrameType | None) -> None:
        where = json.dumps(["stopped", worker.where(traceback.extract_stack(frame))])
        os.write(replies.fileno(), f"{where}\n".encode())
        os._exit(1)

    signal.signal(signal.SIGTERM, stop)
    end_with(os.getppid())  # an endless loop must not outlive a grader that was killed
    while requests.peek():
        name, *arguments = pickle.load(requests)
        try:
            reply = encode(["answer", getattr(worker, name)(*arguments)])
        except BaseException as error:
            reply = encode(["error", worker.explain(error)])
        replies.write(f"{reply}\n")
