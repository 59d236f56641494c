import json
import random
from collections import defaultdict
from itertools import zip_longest

import pytest

from preprocess.corpus.opening.opened import OpenedCorpus
from preprocess.corpus.settings import SourceSettings

NAMES = "a.wav", "ab.wav", "b.WAV", "a..wav", ".wav", "a.b.flac", "é.wav", "a", "c", "x\\a.wav", "a\0.wav"
FOLDERS = (
    "",
    "./",
    "/",
    "wavs/",
    "wavs//",
    "wavs/../",
    "../in.wav/",
    "~/",
    "C:/",
    "old/wavs/",
    "wavs\\",
    "é/",
    "file://",
)


@pytest.mark.parametrize("first", ["wavs/a.wav", "a.wav", "deep.wav", "/old/wavs/a.wav"])
@pytest.mark.parametrize("strip_prefix", [None, "old/", "wavs/a", "a", "wavs"])
@pytest.mark.long
def test_a_row_is_located_alike_whatever_rows_came_before_it(tmp_path, first, strip_prefix):
    real, home = tmp_path / "disk/real", tmp_path / "in.wav"
    for name in ("wavs/a.wav", "wavs/c.flac", "wavs/.wav", "wavs/e\u0301.wav", "one/deep.wav", "two/ab.wav", ".wav"):
        (real / name).parent.mkdir(parents=True, exist_ok=True)
        (real / name).touch()
    home.symlink_to(real)
    draw, folders = random.Random(0), [*FOLDERS, f"{home}/", f"{real}/", f"{tmp_path}/", "https://example.org/"]
    listed = [
        draw.choice(folders) + draw.choice(["", *FOLDERS]) * (n % 3 == 0) + draw.choice(NAMES) for n in range(900)
    ]
    root = str(home) if first.startswith("/") else None
    settings = SourceSettings(path=str(home / "all.jsonl"), root=root, strip_prefix=strip_prefix)

    def located(paths):
        opening = [first] * 32 + [str(home)]
        (real / "all.jsonl").write_text("".join(json.dumps({"audio": x}) + "\n" for x in opening + paths))
        return list(zip(paths, list(OpenedCorpus(settings).items())[len(opening) :], strict=True))

    by_folder = defaultdict(list)
    for path in dict.fromkeys(listed):
        by_folder[path.rpartition("/")[0]].append(path)
    as_the_first_of_its_folder = {}
    for paths in zip_longest(*by_folder.values()):
        as_the_first_of_its_folder.update(located([path for path in paths if path is not None]))
    assert located(listed) == [(path, as_the_first_of_its_folder[path]) for path in listed]
