"""Finding the students in a class's folder, or in an export from Canvas or Moodle."""

import dataclasses
import re
import shutil
from pathlib import Path

from cbgym.classroom.archives import Unpacker, is_archive, stem_of
from cbgym.classroom.assignment import Assignment
from cbgym.classroom.submissions import SUFFIXES, files_in, is_answer, is_clutter

_EXPORTS = {
    # "First Last_123_assignsubmission_file_" is a folder, or the start of a file's name.
    "moodle": re.compile(r"(?P<name>.*)_(?P<id>\d+)_assignsubmission_[a-z]+_?(?P<file>.*)"),
    # "lastfirst_LATE_123_456_ucb.py", where 123 is the student's id and 456 the file's.
    "canvas": re.compile(
        r"(?P<name>.*?)_(?P<late>(?:LATE|late)_)?(?P<id>\d+)_"
        r"(?:\d+_|(?=(?:text|link)\.html$))(?P<file>.+)"
    ),
}


@dataclasses.dataclass
class Submission:
    """What one student handed in.

    Attributes:
        name: The student's name.
        work: Their files, folders and archives.
        system: `"canvas"` or `"moodle"`, if the work comes from an export.
        id: The student's id in that system.
        late: Whether Canvas marked the work as late.
    """

    name: str
    work: list[Path]
    system: str = ""
    id: str = ""
    late: bool = False

    @property
    def key(self) -> str:
        """A name that no other student has."""
        return f"{self.name}_{self.id}" if self.id else self.name


def find_students(
    place: Path, assignment: Assignment, out: Path, scratch: Path
) -> list[Submission]:
    """The students in a file, folder or archive. Files may be unpacked or copied to `scratch`.

    A folder is one student's if its only answers have the starter's names. Otherwise it is a class,
    in which each file and each folder except `out` is named after a student.
    """
    alone = [Submission(place.resolve().name if place.is_dir() else stem_of(place), [place])]
    if not place.exists():
        raise FileNotFoundError(f"there is no file or folder {str(place)!r}")
    if not (place.is_dir() or is_archive(place)):
        if place.suffix.lower() not in SUFFIXES:
            raise ValueError(f"{place} is not a .py file, a notebook, or a zip or tar archive")
        return alone
    entries = _entries(place, out, scratch / "class")
    if len(entries) == 1 and not _export_matches(entries):  # perhaps it only wraps the class
        inner = _entries(entries[0], out, scratch / "inner")
        entries = inner if is_archive(place) or _export_matches(inner) else entries
    if matches := _export_matches(entries):
        students = _from_export(matches, scratch / "students")
        return students + _by_name([entry for entry in entries if entry not in matches])
    answering = {entry.name for entry in entries if _holds_answer(entry, assignment)}
    starters = {assignment.stem + suffix for suffix in SUFFIXES}
    students = _by_name(entries)
    with_code = [each for each in students if any(map(_may_hold_code, each.work))]
    if not with_code:
        raise ValueError(f"{place} holds no .py file, notebook, folder or archive")
    if answering and answering <= starters and sum(map(is_archive, entries)) < 2:
        return alone
    # In a class, a student who handed in only a PDF still gets a row.
    return students if len(with_code) > 1 else with_code


def _holds_answer(place: Path, assignment: Assignment) -> bool:
    try:
        return any(is_answer(file, assignment) for file in files_in(place))
    except OSError:  # this student's row will give the reason
        return True


def _may_hold_code(path: Path) -> bool:
    return path.is_dir() or is_archive(path) or path.suffix.lower() in SUFFIXES


def _entries(place: Path, out: Path, scratch: Path) -> list[Path]:
    if is_archive(place):
        place = Unpacker(megabytes=5000, files=500_000).unpack(place, scratch)
    if not place.is_dir():
        return [place]
    entries = (entry for entry in sorted(place.iterdir()) if entry.exists())
    return [each for each in entries if not is_clutter(each) and each.resolve() != out.resolve()]


def _by_name(entries: list[Path]) -> list[Submission]:
    students: dict[str, Submission] = {}
    for entry in entries:
        name = entry.name if entry.is_dir() else stem_of(entry)
        students.setdefault(name, Submission(name, [])).work.append(entry)
    return list(students.values())


def _export_matches(entries: list[Path]) -> dict[Path, re.Match[str]]:
    """The entries that are named as in one system's export, if most of them are."""
    for pattern in _EXPORTS.values():
        matches = {entry: m for entry in entries if (m := pattern.fullmatch(entry.name))}
        people = {(match["name"], match["id"]) for match in matches.values()}
        # Two names with one number, as in ann_2026_1_ucb.py and bo_2026_1_ucb.py, are no export.
        if 2 * len(matches) > len(entries) and len(people) == len({id for _, id in people}):
            return matches
    return {}


def _from_export(matches: dict[Path, re.Match[str]], scratch: Path) -> list[Submission]:
    """Files get back the names that the student gave them, so that imports between them work."""
    students: dict[str, Submission] = {}
    for entry, match in matches.items():
        system = next(name for name, pattern in _EXPORTS.items() if pattern is match.re)
        student = students.setdefault(match["id"], Submission(match["name"], [], system))
        student.id = match["id"]
        student.late |= bool(match.groupdict().get("late"))
        if entry.is_dir():
            student.work.append(entry)
            continue
        folder, name = scratch / student.key, match["file"].lstrip(".") or "file"
        if folder not in student.work:
            folder.mkdir(parents=True)
            student.work.append(folder)
        if system == "canvas":  # it adds -1, -2 and so on when a file is handed in again
            name = re.sub(r"(-\d+)+(?=\.\w+$)", "", name)
        shutil.copyfile(entry, folder / (entry.name if (folder / name).exists() else name))
    return list(students.values())
