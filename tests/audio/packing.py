"""Containers as the standard library writes them. Members are given as {name: bytes}."""

import io
import tarfile
import zipfile


def pack_tar(path, members, mode="w", form=tarfile.PAX_FORMAT):
    path.parent.mkdir(parents=True, exist_ok=True)
    with tarfile.open(path, mode, format=form) as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            info.size, info.mtime = len(content), 1.5
            archive.addfile(info, io.BytesIO(content))
    return path


class _Pipe(io.BytesIO):
    def seek(self, *arguments):
        raise OSError("a pipe cannot seek")


def pack_zip(path, members, method=zipfile.ZIP_DEFLATED, *, streamed=False, large=False):
    """``streamed`` puts each member's sizes after its data, and ``large`` writes them as zip64 does."""
    path.parent.mkdir(parents=True, exist_ok=True)
    file = _Pipe() if streamed else io.BytesIO()
    with zipfile.ZipFile(file, "w", method) as archive:
        for name, content in members.items():
            with archive.open(name, "w", force_zip64=large) as member:
                member.write(content)
    path.write_bytes(file.getvalue())
    return path


def pack(path, members):
    return (pack_zip if path.suffix.lower() == ".zip" else pack_tar)(path, members)


def overwrite(path, position, content):
    with open(path, "r+b") as file:
        file.seek(position)
        file.write(content)
