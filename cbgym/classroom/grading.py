"""Grading one student's work, and the forms in which grades are written."""

import contextlib
import dataclasses
import os
import re
import tempfile
import traceback
from pathlib import Path
from typing import Any, NamedTuple

from cbgym.base.arguments import positive, whole
from cbgym.base.seeding import generator
from cbgym.classroom.assignment import Assignment, find_assignment
from cbgym.classroom.checks import Check
from cbgym.classroom.student import Diagnosis, Mistake, OverLimit, Student, Symptom
from cbgym.classroom.submissions import find_answers
from cbgym.classroom.worker import LIBRARIES, NOT_WRITTEN

SECONDS, MEGABYTES = 10.0, 1000.0


class CheckError(ValueError):
    """An error in the teacher's own check. It stops the grading, so no student loses marks."""


class Mark(NamedTuple):
    """The outcome of one check."""

    label: str
    points: float
    passed: bool
    message: str


@dataclasses.dataclass(frozen=True)
class Grade:
    """One student's marks.

    Attributes:
        file: The file that was graded, if one was found.
        marks: For each check: its `label`, its `points`, whether it `passed`, and a `message`.
        first_problem: What to fix first: the first failure whose cause is known, if there is one.
        not_graded: Why no check could run, such as a missing file or a syntax error.
    """

    file: Path | None
    marks: list[Mark]
    first_problem: Mark | None = None
    not_graded: str = ""

    @property
    def score(self) -> float:
        """The points earned."""
        return sum(mark.points for mark in self.marks if mark.passed)

    @property
    def max_score(self) -> float:
        """The points of all checks."""
        return sum(mark.points for mark in self.marks)

    @property
    def passed(self) -> bool:
        """Whether every check passed."""
        return all(mark.passed for mark in self.marks)

    def gradescope(self) -> dict[str, Any]:
        """The content of Gradescope's `results.json`. Every message is shown as plain text."""
        tests = [
            {
                "name": mark.label,
                "score": mark.points * mark.passed,
                "max_score": mark.points,
                "status": "passed" if mark.passed else "failed",
                "output": mark.message,
            }
            for mark in self.marks
        ]
        formats = dict.fromkeys(("output_format", "test_output_format", "test_name_format"), "text")
        graded = printable(f"Graded {self.file.name}." if self.file else "No file was graded.")
        if self.first_problem:
            graded += f"\nStart with this: {self.first_problem.message}"
        return {"score": self.score, "output": graded, **formats, "tests": tests}


def printable(text: str) -> str:
    """Text from a student, cut short and without control characters, so it is safe to print."""
    return "".join(each if each.isprintable() or each == "\n" else "?" for each in text[:3000])


def grade(
    assignment: Assignment | str | os.PathLike[str],
    *work: str | os.PathLike[str],
    seed: int = 0,
    time_limit: float = SECONDS,
    memory_limit: float = MEGABYTES,
) -> Grade:
    """Grade one student. Their code runs in a process of its own, which is no security sandbox.

    Args:
        assignment: An assignment, its name, or a teacher's file.
        *work: The student's `.py` file, notebook, folder or archive. The best file counts.
        seed: The teacher's seed, from which instances and inputs are drawn.
        time_limit: The seconds of processor time for each check.
        memory_limit: The megabytes for the student's process.

    Raises:
        CheckError: If one of the assignment's own checks has an error.
    """
    task = assignment if isinstance(assignment, Assignment) else find_assignment(assignment)
    limits = positive("time_limit", time_limit), positive("memory_limit", memory_limit)
    seed = whole("seed", seed, low=0)

    def merit(grade: Grade) -> tuple[float, int]:
        """Among equal scores, the student's attempt wins over an untouched starter."""
        return grade.score, -sum(NOT_WRITTEN in mark.message for mark in grade.marks)

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        files, reason = find_answers([Path(place) for place in work], task, Path(scratch))
        grades = [
            dataclasses.replace(_grade(task, file, seed, limits), file=shown)
            for file, shown in files.items()
        ]
    return max(grades, key=merit) if grades else _not_graded(task, reason)


def _not_graded(task: Assignment, reason: str, file: Path | None = None) -> Grade:
    """The grade of work that could not be run."""
    reason = printable(reason)
    marks = [Mark(each.label, each.points, False, reason) for each in task.checks]
    return Grade(file, marks, marks[0], reason)


def _grade(task: Assignment, file: Path, seed: int, limits: tuple[float, float]) -> Grade:
    student: Student | None = None
    marks: list[Mark] = []
    failures: list[tuple[str, Mistake, Mark]] = []
    with contextlib.ExitStack() as processes:
        for check in task.checks:
            earlier = [mistake for part, mistake, _ in failures if part == check.part]
            if any(isinstance(mistake, OverLimit) for mistake in earlier):
                message = f"Not run, because {check.part} went over a limit above."
                marks.append(Mark(check.label, check.points, False, message))
                continue
            if not (student and student.alive):
                student = processes.enter_context(contextlib.closing(Student(*limits)))
                if problem := _load(student, task, file):
                    return _not_graded(task, problem, file)
            try:
                note = _run(task, check, student, seed, file)
                marks.append(Mark(check.label, check.points, True, printable(note)))
            except Mistake as mistake:
                message = str(mistake).strip()
                if isinstance(mistake, Symptom) and not all(type(m) is Symptom for m in earlier):
                    message = message.partition("\n")[0] + "\nFix the failed checks above first."
                marks.append(Mark(check.label, check.points, False, printable(message)))
                failures.append((check.part, mistake, marks[-1]))
    failures.sort(key=lambda failure: not isinstance(failure[1], Diagnosis))
    return Grade(file, marks, failures[0][2] if failures else None)


def _run(task: Assignment, check: Check, student: Student, seed: int, file: Path) -> str:
    """Run one check, and tell the student's mistakes from the teacher's."""
    try:
        with student.limited():
            student.request("begin")
            return check.run(student, generator(seed, check.label))
    except Mistake as mistake:
        if not (name := _unannounced(task, check, str(mistake))):
            raise
        cause = f"It uses the name {name!r}, which neither the handout nor the starter mentions."
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        own = [each for each in frames if not each.filename.startswith(LIBRARIES)] or frames
        cause = f"{error!r}\n  {own[-1].filename}, line {own[-1].lineno}: {own[-1].line}"
        cause += "\nIf an odd answer caused this, let the check `assert` what it needs."
    raise CheckError(
        f"the check {check.label!r} has an error, so grading stopped at "
        f"{printable(file.name)} and no grades were written.\n{printable(cause)}"
    )


def _unannounced(task: Assignment, check: Check, message: str) -> str:
    """A function, method or setting that the check asked for, and no student could know about."""
    missing = re.match(
        r"Your file does not define (\w+)"
        r"|Your code raised .*(?:attribute|keyword argument) '(\w+)'.*keep the starter's",
        message,
    )
    if not missing or not re.search(rf"(?:class|def) {check.part}\b", task.starter):
        return ""
    known = {*re.findall(r"\w+", f"{task.handout} {task.starter}"), *task.parts}
    name = missing[1] or missing[2]
    return "" if name in known | {"seed", "act", "update"} else name


def _load(student: Student, task: Assignment, file: Path) -> str:
    """Run the student's file, and return what went wrong, if anything."""
    try:
        with student.limited():
            student.request("load", file.resolve(), task.parts, task.off_limits)
    except Mistake as mistake:
        problem = f"{file.name} could not be loaded. {mistake}"
        if file.suffix == ".py" and "<module>" in problem:
            problem += '\nKeep experiments under `if __name__ == "__main__":`.'
        return problem
    return ""
