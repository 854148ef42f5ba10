"""`cbgym grade`."""

import dataclasses
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console
from rich.padding import Padding
from rich.text import Text
from typer import Argument, Option

from cbgym.base.arguments import positive
from cbgym.base.files import unused_folder
from cbgym.cli.assignment import NAME_HELP
from cbgym.cli.output import check_folder

if TYPE_CHECKING:
    from cbgym.classroom import Grade


def command(
    name: Annotated[str, Argument(help=NAME_HELP)],
    work: Annotated[
        Path,
        Argument(help="One student's work, a class's folder, or an export from Canvas or Moodle."),
    ],
    seed: Annotated[int, Option(help="The teacher's seed, which draws the instances.")] = 0,
    out: Annotated[Path, Option(help="A folder for results.json and grades.csv.")] = Path("grades"),
    force: Annotated[bool, Option("--force", help="Replace earlier grades in --out.")] = False,
    gradescope: Annotated[
        bool,
        Option("--gradescope", help="Take the folder as one student's, replace, and exit with 0."),
    ] = False,
    time_limit: Annotated[float, Option(help="Processor seconds for each check.")] = 10,
    memory_limit: Annotated[float, Option(help="Megabytes for a student's process.")] = 1000,
    jobs: Annotated[int | None, Option(help="Students at a time; by default one a core.")] = None,
    out_of: Annotated[
        float | None, Option(help="The points for full marks in Canvas or Moodle.")
    ] = None,
) -> None:
    """Grade a student or a class. Their code runs with your rights: this is no security sandbox."""
    from cbgym.classroom.assignment import find_assignment
    from cbgym.classroom.gradebook import grade_class, write_class, write_results
    from cbgym.classroom.grading import printable
    from cbgym.classroom.roster import Submission, find_students

    assignment = find_assignment(name)
    check_folder(out)
    points = sum(check.points for check in assignment.checks)
    points = points if out_of is None else positive("--out-of", out_of)
    options = {"seed": seed, "time_limit": time_limit, "memory_limit": memory_limit}
    grades = []
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        students = [Submission(work.name, [work])]
        students = students if gradescope else find_students(work, assignment, out, Path(scratch))
        alone = len(students) == 1 and not students[0].system
        for student, grade in grade_class(assignment, students, jobs, **options):
            if grade.file and grade.file.is_relative_to(scratch):  # show its place in the export
                inside = Path(*grade.file.relative_to(scratch).parts[1:])
                grade = dataclasses.replace(grade, file=inside)
            grades.append((student, grade))
            if alone:
                _show(grade)
            whose = grade.file.name if grade.file and alone else student.key
            print(f"{printable(whose)}: {grade.score:g} of {grade.max_score:g} points", flush=True)
    folder = out if force or gradescope else unused_folder(out, "results.json", "grades.csv")
    if alone:
        print(f"Wrote {write_results(grade, folder)}")
        raise typer.Exit(0 if gradescope or grade.passed else 1)
    for student, grade in grades:  # last, so that a long class does not hide them
        if grade.not_graded:
            print(f"Could not grade {printable(student.key)}: {grade.not_graded.splitlines()[0]}")
    for path in write_class(grades, folder, assignment.name, points):
        print(f"Wrote {path}")
    if students[0].system:
        print(f"In the file to import, full marks are {points:g} points. --out-of changes that.")


def _show(grade: "Grade") -> None:
    console, last = Console(), ""
    for mark in grade.marks:
        verdict = ("pass", "green") if mark.passed else ("FAIL", "bold red")
        points = f" {mark.points * mark.passed:g}/{mark.points:g}  "
        console.print(Text.assemble(verdict, points, mark.label))
        if mark.message:
            message = "As above." if mark.message == last else mark.message
            console.print(Padding(Text(message), (0, 0, 0, 10), expand=False))
        last = mark.message
    if grade.first_problem and sum(not mark.passed for mark in grade.marks) > 1:
        console.print(Text.assemble(("Start with: ", "bold"), grade.first_problem.label))
