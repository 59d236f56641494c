import posixpath
import random
import unicodedata
from urllib.parse import unquote

import pytest

from preprocess.store.format.names import file_stem

pytestmark = pytest.mark.quick
PIECES = [*"aA/./.\\%#~ :*\n\0é歌", "e\u0301", "..", "%41", "%+/", "con", ".npy/", "x" * 120, "歌" * 70]


@pytest.mark.parametrize("flat", [False, True])
def test_any_id_gives_a_safe_reversible_path(flat):
    generator = random.Random(0)
    for _ in range(3000):
        name = "".join(generator.choices(PIECES, k=generator.randint(1, 6)))
        for clashes in (False, True):
            stem = file_stem(name, clashes=clashes, flat=flat)
            assert unquote(stem.replace("#", "/") if flat else stem.replace("%+/", "")) == name
            assert posixpath.normpath(f"mel/{stem}.npy") == f"mel/{stem}.npy"
            assert not set(stem) & set('\\:*?"<>|\0\n' + "/" * flat)
            assert flat or max(len(part.encode()) for part in stem.split("/")) < 250


def test_clashing_ids_differ_on_a_case_blind_file_system():
    stems = [file_stem(x, clashes=True) for x in ("a/é", "A/é", "a/É", "a/e\u0301")]
    assert len({unicodedata.normalize("NFD", x).casefold() for x in stems}) == 4


def test_ordinary_ids_are_their_own_paths():
    for name in ("LJ001-0001", "Zoë/take 2 (live).v1", "歌手/1"):
        assert file_stem(name) == name
