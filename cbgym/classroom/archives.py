"""Unpacking zip and tar archives, within limits."""

import dataclasses
import lzma
import re
import shutil
import tarfile
import zipfile
import zlib
from pathlib import Path
from typing import IO, cast

_SUFFIX = re.compile(r"\.(zip|tgz|tar(\.(gz|bz2|xz))?)$", re.IGNORECASE)
_SKIPPED = {"__MACOSX", "__pycache__", "site-packages", ".git"}
# zipfile raises RuntimeError for a password, and for a kind of compression that it lacks.
_UNREADABLE = zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError, RuntimeError


def is_archive(path: Path) -> bool:
    """Whether this is a file with an archive's suffix."""
    return bool(_SUFFIX.search(path.name)) and path.is_file()


def stem_of(path: Path) -> str:
    """A file's name without its suffix, which may have two parts, as in `.tar.gz`."""
    return _SUFFIX.sub("", path.name) if is_archive(path) else path.stem


@dataclasses.dataclass
class Unpacker:
    """Unpacks archives. The limits hold for all of them together."""

    megabytes: int
    files: int
    _bytes_used: int = 0
    _files_used: int = 0

    def unpack(self, archive: Path, folder: Path) -> Path:
        """Write the archive's files into a new folder, and nowhere else. Links are left out."""
        folder.mkdir(parents=True)
        try:
            if zipfile.is_zipfile(archive):
                with zipfile.ZipFile(archive) as zipped:
                    members = zipped.infolist()
                    for member in members:  # some Windows programs write backslashes
                        member.filename = member.filename.replace("\\", "/")
                    wanted = [m for m in members if self._admit(m.filename, m.file_size)]
                    zipped.extractall(folder, wanted)
            elif tarfile.is_tarfile(archive):
                root = folder.resolve()
                with tarfile.open(archive) as tar:
                    for entry in tar:
                        if self._admit(entry.name, entry.size) and entry.isfile():
                            _extract(tar, entry, root)
            else:
                raise ValueError("it is damaged, or is not a zip or tar file")
        except (*_UNREADABLE, OSError, EOFError, ValueError) as error:
            reason = "it needs a password" if "password" in str(error) else error
            raise ValueError(f"{archive.name} cannot be unpacked: {reason}") from None
        return folder

    def _admit(self, name: str, size: int) -> bool:
        wanted = _SKIPPED.isdisjoint(name.split("/"))
        self._bytes_used += size
        self._files_used += 1
        if self._bytes_used > self.megabytes * 1e6 or self._files_used > self.files:
            raise ValueError(f"it holds over {self.megabytes:,} MB or {self.files:,} files")
        return wanted


def _extract(tar: tarfile.TarFile, file: tarfile.TarInfo, folder: Path) -> None:
    """Write one file inside a resolved folder. tarfile's own safe filter needs Python 3.11.4."""
    path = (folder / file.name.lstrip("/")).resolve()
    if not path.is_relative_to(folder):
        raise ValueError(f"{file.name!r} is outside the archive's folder")
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as target:
        shutil.copyfileobj(cast(IO[bytes], tar.extractfile(file)), target)
