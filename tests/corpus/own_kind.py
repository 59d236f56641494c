"""A kind of container as a user would add it. Each member is a line "<size> <name>" and then its bytes."""

import io

from preprocess import Member


class PakMember(Member):
    def entries(self, file):
        while line := file.readline():
            size, name = line.decode().rstrip("\n").split(" ", 1)
            yield name, file.tell(), int(size)
            file.seek(int(size), io.SEEK_CUR)


def pack(path, members):
    path.write_bytes(b"".join(f"{len(content)} {name}\n".encode() + content for name, content in members.items()))
    return path


def install(site, target="tests.corpus.own_kind:PakMember"):
    """What pip leaves of a package with the entry point. ``site`` must be put on the path."""
    (site / "pak-1.dist-info").mkdir(parents=True)
    (site / "pak-1.dist-info/METADATA").write_text("Metadata-Version: 2.1\nName: pak\nVersion: 1\n")
    (site / "pak-1.dist-info/entry_points.txt").write_text(f"[preprocess.containers]\npak = {target}\n")
    return site
