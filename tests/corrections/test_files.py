"""Files of corrections, as people type and save them, and as a crash leaves them."""

import re
from concurrent.futures import ThreadPoolExecutor

import openpyxl
import pytest

from preprocess.corrections.file import append_correction, files_of, read_corrections
from preprocess.corrections.row import Correction, in_force
from preprocess.errors import CorpusError

pytestmark = pytest.mark.quick
TEXT = 'Schön, "Grüße"; für alle.'
FORMS = {
    "a.jsonl": '{"id": "a/1", "text": "Schön, \\"Grüße\\"; für alle."}\n\n{"id": 7, "end": 62.5, "drop": true}',
    "a.csv": 'id,text,end,drop\na/1,"Schön, ""Grüße""; für alle.",,\n,,,\n7,,62.5,TRUE\n',
    "b.csv": 'My fixes;;;\r\nID;Text;End;Drop\r\na/1;"Schön, ""Grüße""; für alle.";;\r\n7;;62,5;x\r\n',
    "a.tsv": 'id\ttext\tend\tdrop\na/1\tSchön, "Grüße"; für alle.\n7\t\t1:02.5\tyes\n',
}


def said(path):
    return [(row.id, row.text, row.end, row.drop) for row in read_corrections(path)]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("name", FORMS)
def test_every_form_says_the_same(tmp_path, name, encoding):
    (tmp_path / name).write_bytes(FORMS[name].encode(encoding))
    assert said(tmp_path / name) == [("a/1", TEXT, None, None), ("7", None, 62.5, True)]


def test_a_workbook_is_read_and_the_page_writes_beside_it(tmp_path):
    book = openpyxl.Workbook()
    for row in ["id", "text", "end", "drop"], ["a/1", TEXT], [7, None, 62.5, True]:
        book.active.append(row)
    book.save(path := tmp_path / "fixes.xlsx")
    assert said(path) == [("a/1", TEXT, None, None), ("7", None, 62.5, True)]
    assert files_of(tmp_path / "out", str(path)) == [path, tmp_path / "out/corrections.jsonl"]
    with pytest.raises(CorpusError, match="does not exist"):
        files_of(tmp_path / "out", str(tmp_path / "fixes.csv"))


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"id": "a", "text": "no end}', "not valid JSON"),
        ('["a"]', "it is no row"),
        ('{"text": "Hello."}', "it has no id"),
        ('{"id": "a", "txet": "Hello."}', "Did you mean text?"),
        ('{"id": "a", "duration": 3}', "a correction has no 'duration'"),
        ('{"id": "a", "text": ["Hello."]}', "must be text"),
        ('{"id": "a", "start": -1}', "start is '-1', and must be a time"),
        ('{"id": "a", "start": "1,200"}', "must be a time"),
        ('{"id": "a", "start": 3, "end": 2}', "not after its start"),
        ('{"id": "a", "drop": "maybe"}', "true or false"),
        ('{"id": "a", "drop": true, "keep": true}', "both drop and keep"),
        ('{"id": "a", "language": "Elvish 2"}', "must be a language"),
        ('{"rename": "ann"}', "the new name as speaker"),
        ('{"id": "a", "drop": true, "clip": {"id": "a"}}', "as the review page wrote it"),
    ],
)
def test_a_bad_row_is_named_with_its_line_and_cause(tmp_path, line, cause):
    (path := tmp_path / "a.jsonl").write_text(f'{{"id": "a", "drop": true}}\n\n{line}')
    with pytest.raises(CorpusError, match=f"a.jsonl, line 3: .*{re.escape(cause)}"):
        read_corrections(path)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("id,text\na,Hello, you.\n", "line 2: it has 3 cells"),
        ("id,text,speaker\na,Hello, you.,\n", "line 2: it has 4 cells"),
        ("a,Hello.\n", "no header"),
        ("id,text,Text\n", "twice"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, table, cause):
    (path := tmp_path / "a.csv").write_text(table)
    with pytest.raises(CorpusError, match=cause):
        read_corrections(path)


def test_a_line_that_is_torn_anywhere_costs_no_other(tmp_path):
    path, rows = tmp_path / "a.jsonl", [Correction(key=f"k{n}", id="a", text="é 你好") for n in range(3)]
    for row in rows[:2]:
        append_correction(path, row)
    whole = path.read_bytes()
    first = whole.index(b"\n") + 1
    for torn in [*(whole[:end] for end in range(first, len(whole) - 1)), whole[:first] + b"\0" * 40]:
        path.write_bytes(torn)
        assert read_corrections(path) == rows[:1]
        append_correction(path, rows[2])
        assert read_corrections(path) == [rows[0], rows[2]]
        assert path.read_bytes().startswith(torn)


def test_writers_side_by_side_lose_nothing(tmp_path):
    (path := tmp_path / "a.jsonl").write_text('{"id": "typed", "drop": true}')
    rows = [Correction(key=f"k{n}", id=str(n), text="word " * 3000) for n in range(16)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda row: append_correction(path, row), rows))
    assert sorted(row.id for row in read_corrections(path)) == sorted(["typed", *(row.id for row in rows)])


def test_nothing_is_appended_in_another_encoding(tmp_path):
    (path := tmp_path / "a.jsonl").write_bytes(before := FORMS["a.jsonl"].encode("utf-16"))
    with pytest.raises(CorpusError, match="Save it as UTF-8"):
        append_correction(path, Correction(key="k", id="a", drop=True))
    assert path.read_bytes() == before


def test_an_undoing_can_be_undone():
    rows = [Correction(key="a", id="1", drop=True), Correction(key="b", undo="a"), Correction(key="c", undo="b")]
    assert (in_force(rows[:2]), in_force(rows)) == ([], rows[:1])
