import io
import tarfile

import pytest

from cbgym.classroom.archives import Unpacker


def unpacked(tmp_path, *members):
    with tarfile.open(tmp_path / "work.tar", "w") as archive:
        for name, fields in members:
            member = tarfile.TarInfo(name)
            for field, value in fields.items():
                setattr(member, field, value)
            member.size = 5 * member.isfile()
            archive.addfile(member, io.BytesIO(b"x = 1"))
    return Unpacker(megabytes=1, files=10).unpack(tmp_path / "work.tar", tmp_path / "out")


def test_a_tar_gives_plain_files_inside_the_folder(tmp_path):
    folder = unpacked(
        tmp_path,
        ("./a.py", {"mode": 0o4111}),
        (f"{tmp_path}/b.py", {}),
        ("link", {"type": tarfile.SYMTYPE, "linkname": str(tmp_path)}),
        ("link/c.py", {}),
        ("hard.py", {"type": tarfile.LNKTYPE, "linkname": "./a.py"}),
        ("pipe.py", {"type": tarfile.FIFOTYPE}),
    )
    files = set(tmp_path.rglob("*.py"))
    inside = ["a.py", f"{str(tmp_path).lstrip('/')}/b.py", "link/c.py"]
    assert files == {folder / name for name in inside}
    assert {path.read_text() for path in files} == {"x = 1"}
    assert not (folder / "link").is_symlink()
    assert (folder / "a.py").stat().st_mode & 0o7700 == 0o600


@pytest.mark.parametrize("name", ["../a.py", "b/../../a.py", "../out2/a.py", "/../a.py"])
def test_a_tar_with_a_file_outside_its_folder_is_refused(tmp_path, name):
    with pytest.raises(ValueError, match=r"work\.tar cannot be unpacked: .* is outside"):
        unpacked(tmp_path, (name, {}))
    assert not list(tmp_path.rglob("*.py"))
