"""Grading a class, and writing the grades."""

import concurrent.futures
import html
import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import joblib

from cbgym.base.arguments import whole
from cbgym.base.files import atomic
from cbgym.base.spreadsheets import write_csv
from cbgym.classroom.assignment import Assignment
from cbgym.classroom.grading import Grade, grade, printable
from cbgym.classroom.roster import Submission

Graded = tuple[Submission, Grade]
Row = dict[str, object]


def grade_class(
    assignment: Assignment, students: Sequence[Submission], jobs: int | None, **options: Any
) -> Iterator[Graded]:
    """Each student with their grade, in order. All get the same instances."""
    workers = joblib.cpu_count() if jobs is None else whole("jobs", jobs)
    pool = concurrent.futures.ThreadPoolExecutor(workers)
    mapped: Any = pool.map if len(students) > 1 else map  # so that Ctrl-C works at once
    try:
        grades = mapped(lambda student: grade(assignment, *student.work, **options), students)
        yield from zip(students, grades, strict=True)
    finally:
        pool.shutdown(cancel_futures=True)


def write_results(grade: Grade, folder: Path) -> Path:
    """Write one student's `results.json`."""
    folder.mkdir(parents=True, exist_ok=True)
    with atomic(folder / "results.json") as file:
        file.write(json.dumps(grade.gradescope(), indent=2).encode())
    return folder / "results.json"


def write_class(grades: Sequence[Graded], folder: Path, column: str, out_of: float) -> list[Path]:
    """Write `grades.csv`, each student's results, and any file for Canvas or Moodle to import.

    In the file to import, full marks are `out_of` points, and Canvas's assignment is called
    `column`.
    """
    import pandas as pd

    for student, each in grades:
        write_results(each, folder / "students" / student.key)
    tables = {"grades": [_row(*graded) for graded in grades]}
    if canvas := [graded for graded in grades if graded[0].system == "canvas"]:
        points = _canvas_row("Points Possible", "", column, out_of)
        tables["canvas"] = [points] + [
            _canvas_row(student.name, student.id, column, _scaled(each, out_of))
            for student, each in canvas
        ]
    if moodle := [graded for graded in grades if graded[0].system == "moodle"]:
        tables["moodle"] = [_moodle_row(*graded, out_of) for graded in moodle]
    for name, rows in tables.items():
        write_csv(pd.DataFrame(rows), folder / f"{name}.csv")
    return [*(folder / f"{name}.csv" for name in tables), folder / "students"]


def _row(student: Submission, grade: Grade) -> Row:
    return {
        "student": printable(student.name),
        "score": grade.score,
        "max_score": grade.max_score,
        **{mark.label: mark.points * mark.passed for mark in grade.marks},
        "file": printable(str(grade.file or "")),
        "first_problem": grade.first_problem.message if grade.first_problem else "",
        "id": student.id,
        "late": "yes" if student.late else "",
        "not_graded": grade.not_graded,
    }


def _scaled(grade: Grade, out_of: float) -> float | None:
    """Work that could not be graded gets an empty cell, so that the teacher decides."""
    return None if grade.not_graded else round(out_of * grade.score / (grade.max_score or 1), 2)


def _canvas_row(name: str, id: str, column: str, score: float | None) -> Row:
    unknown = dict.fromkeys(("SIS User ID", "SIS Login ID", "Section"), "")
    return {"Student": printable(name), "ID": id, **unknown, column: score}


def _moodle_row(student: Submission, grade: Grade, out_of: float) -> Row:
    problem = grade.first_problem.message if grade.first_problem else "All checks passed."
    return {
        "Identifier": f"Participant {student.id}",
        "Full name": printable(student.name),
        "Grade": _scaled(grade, out_of),
        "Maximum Grade": out_of,
        "Last modified (grade)": "",
        "Feedback comments": html.escape(problem, quote=False),  # Moodle reads it as HTML
    }
