"""The roles of columns that have no names."""

import csv
import io
import random
import re
import unicodedata
from collections import Counter

import pytest

from preprocess import PreprocessError
from tests.corpus.support import ONE, THREE, TWO, facts, items, texts, warnings
from tests.support import write

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    "form",
    [
        "{name}\t{text}",
        "{name} {text}",
        "{name}.wav: {text}",
        "{name},{text}",
        '( {name} "{text}" )',
        "<s> {text} </s> ({name})",
        "{text}|wavs/{name}.wav",
        "wavs/{name}.wav|{text}|2.95",
        "wavs/{name}.wav|{text}|en",
        "wavs/{name}.wav|en-US|{text}",
        "wavs/{name}.wav|{text}|neutral",
        "wavs/{name}.wav|{text}|{text}|2.95",
        "wavs/{name}.wav|mels/{name}.npy|{text}",
        "wavs/{name}.wav|12 7 33 4 9|{text}",
        "D:\\voices\\wavs\\{name}.wav|{text}",
        '"wavs/{name}.wav|{text}"',
    ],
)
def test_the_text_is_found_wherever_it_stands(listing, caplog, form):
    said = {"a": ONE, "b": TWO, "é": THREE}
    path = listing("all.txt", "".join(form.format(name=name, text=text) + "\n" for name, text in said.items()))
    assert facts(path) == [(f"{name}.wav", "default", text, 0, None) for name, text in said.items()]
    assert not warnings(caplog)


def test_a_list_with_bars_that_a_spreadsheet_saved_again(listing):
    assert texts(listing("all.csv", f"a|{ONE},\nb|{TWO}\né|{THREE},\n")) == [ONE, TWO, THREE]


def test_two_readings_are_shown_and_each_setting_gives_its_own(listing):
    path = listing("all.txt", f"a|{ONE}|Die Fähre legt mittags ab.\nb|{TWO}|Bitte mach das Tor zu.\n")
    with pytest.raises(PreprocessError, match="unclear") as raised:
        items(path)
    readings = re.findall(r"With (.*):\n  (.*)\n  (.*)", str(raised.value))
    assert len(readings) == 2
    for settings, *shown in readings:
        columns = dict(re.findall(r"corpus\.columns\.(\w+)=(\d)", settings))
        assert all(repr(text) in row for text, row in zip(texts(path, columns=columns), shown, strict=True))


def test_given_columns_win_over_the_evidence(listing):
    path = listing("all.txt", f"a|{ONE}|2.5\nb|{TWO}|1.5\n")
    assert texts(path, columns={"text": "3"}) == ["2.5", "1.5"]
    assert texts(path, columns={"text": None}) == [None, None]


def test_rows_from_all_through_a_sorted_list_count(listing):
    """At its start, the column of languages might be one speaker and the speakers' column one word."""
    start = "".join(f"a|Yes|{n % 7}\n" for n in range(1500))
    rest = "".join(f"b|{TWO} Take {n}.|{n % 7}\n" for n in range(6000))
    found = facts(listing("all.txt", start + rest))
    assert (found[1][1:3], found[-1][1:3]) == (("1", "Yes"), ("0", f"{TWO} Take 5999."))


@pytest.mark.parametrize("labels", ["ann ann ann", "ann bob ann", "3 4 5"])
def test_labels_may_be_speakers_or_text_and_are_asked_about(listing, labels):
    labels = labels.split()
    path = listing("all.txt", "a|{}\nb|{}\né|{}\n".format(*labels))
    with pytest.raises(PreprocessError, match=r"(?s)corpus\.columns\.text=2.*corpus\.columns\.speaker=2"):
        items(path)
    assert [x[1:3] for x in facts(path, columns={"speaker": "2"})] == [(x, None) for x in labels]
    assert [x[1:3] for x in facts(path, columns={"text": "2"})] == [("default", x) for x in labels]


def test_a_column_that_never_repeats_is_the_speaker_only_in_its_usual_place(listing):
    assert [x[1] for x in facts(listing("all.txt", f"a|3|{ONE}\nb|9|{TWO}\né|5|{THREE}\n"))] == ["3", "9", "5"]
    with pytest.raises(PreprocessError, match=r"(?s)speaker=3.*speaker=null"):
        items(listing("all.txt", f"a|{ONE}|312\nb|{TWO}|208\né|{THREE}|455\n"))


def test_the_speaker_is_found_when_only_the_text_is_given(listing):
    path = listing("all.txt", f"a|ann|{ONE}\nb|ann|{TWO}\n")
    assert [x[1:3] for x in facts(path, columns={"text": "3"})] == [("ann", ONE), ("ann", TWO)]


def test_a_speaker_before_an_empty_text_is_no_text(listing):
    assert [x[1:3] for x in facts(listing("all.txt", "a|3|\nb|4|\n"))] == [("3", ""), ("4", "")]


def test_a_table_that_names_no_audio_is_not_asked_about(tree):
    about = f"11|{ONE}|A quite different thing.\n12|{TWO}|Something else again.\n"
    assert texts(tree("a.wav", {"a.txt": ONE, "books.txt": about})) == [ONE]


def test_paths_alone_take_speakers_from_folders_and_text_from_side_files(tree):
    files = {"train.txt": "./set/ann/1.wav\n./set/bob/1.wav\n", "set/ann/1.txt": ONE}
    found = facts(tree("set/ann/1.wav set/bob/1.wav", files))
    assert [x[1:3] for x in found] == [("ann", ONE), ("bob", None)]


def test_one_name_in_two_unicode_forms_is_one_speaker(listing):
    path = listing("all.txt", f"a|Zoë|{ONE}\nb|{unicodedata.normalize('NFD', 'Zoë')}|{TWO}\n")
    assert [x[1] for x in facts(path)] == ["Zoë", "Zoë"]


WORDS = {
    "utf-8": "the café is closed naïve people say “never” now 你好 and then some",
    "utf-8-sig": "the gate was open so we went through it again",
    "utf-16": "сегодня хорошая погода очень давно будет завтра",
    "cp1252": "le café est déjà fermé mais nous irons à côté",
    "gbk": "今天 天气 非常 我们 一起 公园 散步 朋友 喜欢",
    "shift_jis": "今日は とても 天気 ですね 公園へ 散歩に 行きましょう",
}
HEADERS = {"audio": "path", "text": "sentence", "speaker": "speaker", "start": "start", "end": "end"}


def random_table(generator, encoding):
    """Its columns, each a list of cells, by role."""
    count, choose = generator.choice([3, 8, 40]), generator.choice
    space = "" if encoding in ("gbk", "shift_jis") else " "

    def sentence():
        words = generator.choices(WORDS[encoding].split(), k=generator.randint(4, 9))
        words[1] += choose(["", "", ",", ";", ' "so"'])
        return space.join(words) + choose([".", "?", "!"])

    path = choose(["wavs/clip{}.wav", "clip{}.wav", "clip{}", "wavs\\clip{}.wav"])
    people = choose([["ann", "bob"], ["7", "12"], ["p225", "p226"], ["Mary Ann", "Jo Li"]])
    starts = [round(generator.uniform(0, 1), 2) for _ in range(count)]
    extras = [
        {"speaker": [people[n % 2] for n in range(count)]},
        {"language": [choose(["en", "de"]) for _ in range(count)]},
        {"emotion": [choose(["sad", "angry", "neutral"]) for _ in range(count)]},
        {"score": [f"{generator.uniform(1, 5):.3f}" for _ in range(count)]},
        {"start": [f"{x:.2f}" for x in starts], "end": [f"{x + 1.25:.2f}" for x in starts]},
    ]
    groups = [{"audio": [path.format(n) for n in range(count)]}, {"text": [sentence() for _ in range(count)]}]
    groups += generator.sample(extras, generator.randint(0, 3))
    generator.shuffle(groups)
    return {role: cells for group in groups for role, cells in group.items()}


@pytest.mark.slow
@pytest.mark.long
def test_random_tables_are_read_rightly_or_refused_with_the_cause(tmp_path):
    for n in range(40):
        write(tmp_path / f"wavs/clip{n}.wav")
    generator, outcomes, path = random.Random(0), Counter(), tmp_path / "all.txt"
    for _ in range(300):
        encoding = generator.choice(list(WORDS))
        table, file = random_table(generator, encoding), io.StringIO()
        quoting = generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        writer = csv.writer(file, delimiter=generator.choice(",;\t|"), quoting=quoting)
        has_header = generator.random() < 0.3
        writer.writerows([[HEADERS.get(role, role) for role in table]] * has_header)
        writer.writerows(zip(*table.values(), strict=True))
        path.write_bytes(file.getvalue().encode(encoding))
        count = len(table["text"])
        expected = [
            (f"clip{n}.wav", speaker, text, float(start), pytest.approx(1.25) if "start" in table else None)
            for n, speaker, text, start in zip(
                range(count),
                table.get("speaker", ["default"] * count),
                table["text"],
                table.get("start", [0] * count),
                strict=True,
            )
        ]
        try:
            assert facts(path) == expected, file.getvalue()
            outcomes["right"] += 1
        except PreprocessError as error:
            assert not has_header and f"unclear what the columns of {path} are" in str(error), file.getvalue()
            assert f"corpus.columns.text={list(table).index('text') + 1}" in str(error), file.getvalue()
            outcomes["asked"] += 1
    assert outcomes["right"] > 2 * outcomes["asked"] > 0


def test_a_number_beside_feature_files_is_the_speaker(listing):
    path = listing("list.txt", "wavs/a.wav|units/a.npy|f0/a.npy|0\nwavs/b.wav|units/b.npy|f0/b.npy|0\n")
    assert [x[1:3] for x in facts(path)] == [("0", None), ("0", None)]
