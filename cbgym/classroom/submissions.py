"""Finding the files to grade in one student's work."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from cbgym.classroom.archives import Unpacker, is_archive
from cbgym.classroom.assignment import Assignment

SUFFIXES = (".py", ".ipynb")
_LARGEST = 100_000_000  # bytes; a notebook full of plots has a tenth of that
_MAX_FILES = 5
_MAX_DEPTH = 3  # archives inside archives


def is_clutter(path: Path) -> bool:
    """What editors, archivers and virtual environments leave behind."""
    names = "__MACOSX", "__pycache__", "Thumbs.db", "desktop.ini"
    return path.name.startswith(".") or path.name in names or os.path.exists(path / "pyvenv.cfg")


def is_answer(file: Path, assignment: Assignment) -> bool:
    """Whether a file seems to set a graded name. In a notebook a line starts after `"` or `\\n`."""
    if file.suffix.lower() not in SUFFIXES or not file.is_file() or file.stat().st_size > _LARGEST:
        return False
    parts = "|".join(map(re.escape, assignment.parts))
    pattern = rf"(?:class|def) +(?:{parts})\b|(?:^|\"|\\n)(?:{parts}) *="
    return bool(re.search(pattern.encode(), file.read_bytes(), re.MULTILINE))


def files_in(place: Path) -> Iterator[Path]:
    """The file itself, or all files in the folder."""
    if not place.is_dir():
        yield place
    for folder, inner, names in os.walk(place):
        inner[:] = sorted(name for name in inner if not is_clutter(Path(folder, name)))
        yield from (file for name in sorted(names) if not is_clutter(file := Path(folder, name)))


def find_answers(
    work: Sequence[Path], assignment: Assignment, scratch: Path
) -> tuple[dict[Path, Path], str]:
    """The files to grade, each with the path to show for it; and the reason, if there are none.

    A code file that is given directly is always graded. Archives are unpacked into `scratch`.
    """
    for place in work:
        if not place.exists():
            raise FileNotFoundError(f"there is no file or folder {str(place)!r}")
    files = {file: file for place in work for file in files_in(place)}
    unpacker, problems = Unpacker(megabytes=1000, files=50_000), []
    for depth in range(_MAX_DEPTH):
        for i, archive in enumerate(list(filter(is_archive, files))):
            shown = files.pop(archive)
            try:
                folder = unpacker.unpack(archive, scratch / f"{depth}-{i}")
                files |= {file: shown / file.relative_to(folder) for file in files_in(folder)}
            except ValueError as error:
                problems.append(f"{error}.")
    answers = [file for file in files if file in work and file.suffix.lower() in SUFFIXES]
    for file in [file for file in files if file not in answers]:
        try:
            answers += [file] * is_answer(file, assignment)
        except OSError as error:
            problems.append(f"{file.name} cannot be read: {error.strerror}.")
    answers.sort(key=lambda file: (file.stem != assignment.stem, len(files[file].parts)))
    if not problems:
        found = ", ".join(file.name for file in list(files)[:5]) or "no files"
        parts = " or ".join(assignment.parts)
        problems = [f"No .py file or notebook defines {parts}. Handed in: {found}."]
    return {file: files[file] for file in answers[:_MAX_FILES]}, " ".join(problems[:3])
