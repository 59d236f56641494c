"""Tables with a header: workbooks, units of time, and what the formats' own tools mean by their rows."""

import datetime
import json
import zipfile

import openpyxl
import pytest

from preprocess import PreprocessError
from preprocess.corpus.files import text, workbook
from tests.corpus.support import ONE, TWO, facts, items, problems, texts, warnings
from tests.support import tone, write

pytestmark = pytest.mark.quick


def saved(path, *sheets):
    book = openpyxl.Workbook()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_a_workbook_with_a_title_numbers_and_clock_times(listing, tmp_path, caplog):
    start, end = datetime.timedelta(seconds=0.5), datetime.time(0, 0, 2)
    rows = [["Voices"], [], ["File", "Speaker", "Text", "Start", "End"], ["a.wav", 7, 'He said\n"no"', start, end]]
    assert facts(saved(tmp_path / "all.xlsx", rows, [["notes"]])) == [("a.wav", "7", 'He said "no"', 0.5, 1.5)]
    assert "only the sheet" in warnings(caplog)[0]


def test_a_workbook_with_no_header_is_found_in_its_folder(listing, tmp_path):
    saved(tmp_path / "script.xlsx", [["a", ONE], ["b", TWO]])
    assert texts(tmp_path)[:2] == [ONE, TWO]


def test_damaged_and_oversized_workbooks_are_refused(listing, tmp_path, monkeypatch):
    with pytest.raises(PreprocessError, match=r"all\.xlsx cannot be read as an Excel workbook.*Save it"):
        items(listing("all.xlsx", "path,text\n"))
    monkeypatch.setattr(workbook, "MAX_UNPACKED", 1 << 20)
    with zipfile.ZipFile(saved(tmp_path / "all.xlsx", [["a", ONE]]), "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/large.xml", " " * (1 << 20))
    with pytest.raises(PreprocessError, match="unpacks to over 1 MB"):
        items(tmp_path / "all.xlsx")


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ("path,start,end\na.wav,0.5,2\n", {}),
        ("path,start_ms,end_ms\na.wav,500,2000\n", {}),
        ("path,start,end\na.wav,500,2000\n", {}),
        ("path,start,end\na.wav,11025,44100\n", {}),
        ("path,duration,start,stop\na.wav,1.5,11025,44100\n", {}),
        ("path,start_sample,end_sample\na.wav,11025,44100\n", {}),
        ("path,start,end\na.wav,500,2000\n", {"time_unit": "milliseconds"}),
    ],
)
def test_units_of_time(listing, content, settings):
    assert facts(listing("all.csv", content), **settings)[0][3:] == (0.5, 1.5)


def test_two_units_that_fit_are_asked_about(tmp_path):
    write(tmp_path / "long.wav", tone(seconds=30, rate=8000), 8000)
    (tmp_path / "all.csv").write_text("path,start,end\nlong.wav,0,8000\nlong.wav,8000,24000\n")
    with pytest.raises(PreprocessError, match=r"(?s)time_unit=milliseconds.*to 8\.00 s.*time_unit=samples.*to 1\.00 s"):
        items(tmp_path / "all.csv")


def test_sentences_under_an_unknown_name_are_told(listing, caplog):
    assert texts(listing("all.csv", f'path,remark\na.wav,"{TWO}"\n')) == [None]
    assert "corpus.columns.text=remark" in warnings(caplog)[0]


def test_a_first_column_of_names_is_the_audio(listing):
    (item,) = items(listing("all.csv", "name,ph_seq\na,SP j in SP\n")).values()
    assert (item.source.endswith("wavs/a.wav"), item.text, item.fields) == (True, None, {"ph_seq": "SP j in SP"})


def test_audiofolder_takes_its_file_name_columns(listing):
    assert facts(listing("metadata.csv", "path,file_name\nwavs/b.wav,wavs/a.wav\n").parent)[0][0] == "a.wav"
    assert facts(listing("metadata.csv", "speech_file_name,text\nwavs/a.wav,x\n").parent)[0][0] == "a.wav"
    with pytest.raises(PreprocessError, match=r"corpus\.columns\.audio=clean_file_name"):
        items(listing("metadata.csv", "noisy_file_name,clean_file_name\nwavs/a.wav,wavs/b.wav\n").parent)


def test_kaldi_channels_and_the_pipes_that_lhotse_writes(listing, tmp_path):
    pipe = "ffmpeg -threads 1 -i wavs/a.wav -ar 16000 -map_channel 0.0.1  -f wav -threads 1 pipe:1 |"
    listing("data/wav.scp", f"plain wavs/a.wav\npiped {pipe}\nlouder ffmpeg -i wavs/a.wav -af volume=2 -f wav - |\n")
    listing("data/segments", "p0 plain 0 1 0\np1 plain 0 1 1\npA plain 0 1 A\nq piped 0 1\nr louder 0 1\n")
    found = list(items(tmp_path / "data").values())
    assert [(x.id, x.channel) for x in found if not x.problem] == [("p0", 0), ("p1", 1), ("q", 1)]
    assert [x.problem[0] for x in found if x.problem] == ["bad_row", "unsupported_source"]


def test_a_supervision_is_clipped_to_its_cut(listing, caplog):
    recording = {"id": "r", "sources": [{"type": "file", "channels": [0], "source": "wavs/a.wav"}]}
    cuts = [
        {"id": f"c{n}", "start": n, "duration": 1, "channel": 0, "recording": recording}
        | {"supervisions": [{"id": "s", "start": 0.5 - n, "duration": 1.25, "text": ONE}]}
        for n in (0, 1)
    ]
    found = items(listing("cuts.jsonl", "\n".join(map(json.dumps, cuts)))).values()
    assert [(x.offset, x.duration, x.text) for x in found] == [(0.5, 0.5, None), (1, 0.75, None)]
    assert {x.fields["supervision_text"] for x in found} == {ONE}
    assert "reach beyond their cuts" in warnings(caplog)[0]


def test_an_offset_that_is_no_number_costs_its_row(listing):
    path = listing("all.jsonl", '{"path": "a.wav", "offset": 1}\n{"path": "b.wav", "offset": NaN}\n')
    assert "line 2" in problems(path)[0][1]


def test_a_row_that_is_too_long_costs_that_row(listing):
    path = listing("all.csv", f"path,text\na.wav,one\nb.wav,{'x' * text.MAX_LINE}\né.wav,two\n")
    found = items(path).values()
    assert [x.text for x in found if not x.problem] == ["one", "two"]
    assert ["line 3" in x.problem[1] and "the limit" in x.problem[1] for x in found if x.problem] == [True]


def test_a_json_array_is_read_one_entry_at_a_time(listing):
    path = listing("all.json", '[{"path": "a.wav"},\n' + '{"path": "b.wav"},\n' * 300 + "this is never reached")
    assert len(items(path, limit=2)) == 2
    with pytest.raises(PreprocessError, match=r"all\.json is not valid JSON.*line 302"):
        items(path)


def test_a_recording_with_a_list_of_segments_gives_a_clip_for_each(listing):
    segments = [
        {"begin_time": 0.25, "end_time": 1, "text": "One.", "speaker": "ann"},
        {"begin_time": 1.5, "end_time": 2.75, "text": "Two.", "speaker": "bob"},
    ]
    recording = {"id": "talk", "path": "wavs/a.wav", "duration": 3, "segments": segments}
    expected = [("a.wav", "ann", "One.", 0.25, 0.75), ("a.wav", "bob", "Two.", 1.5, 1.25)]
    assert facts(listing("all.json", json.dumps({"version": 1, "audios": [recording]}, indent=1))) == expected
    assert facts(listing("all.jsonl", json.dumps(recording) + "\n")) == expected
    whole = listing("whole.jsonl", json.dumps(recording | {"text": "One. Two."}) + "\n")
    assert [x[2:4] for x in facts(whole)] == [("One. Two.", 0)]


def test_a_fairseq_manifest_takes_its_text_line_for_line(listing):
    path = listing("train.tsv", "wavs\na.wav\t48000\nb.wav\t48000\n")
    assert [x[::2][:2] for x in facts(path)] == [("a.wav", None), ("b.wav", None)]
    listing("train.wrd", "ONE CLIP\nANOTHER CLIP\n\n")
    assert [x[::2][:2] for x in facts(path)] == [("a.wav", "ONE CLIP"), ("b.wav", "ANOTHER CLIP")]
    listing("train.wrd", "ANOTHER CLIP\n")
    with pytest.raises(PreprocessError, match=r"lists 2 clips, and .*train\.wrd has 1"):
        facts(path)
