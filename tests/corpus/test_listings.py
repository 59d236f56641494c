import csv
import gzip
import io
import json
import random
import unicodedata

import numpy as np
import pytest

from preprocess import PreprocessError, load_audio
from preprocess.corpus.files import text
from preprocess.corpus.opening.opened import OpenedCorpus
from preprocess.corpus.reading import Reading
from preprocess.corpus.settings import SourceSettings
from tests.corpus.support import facts, items, problems, warnings
from tests.support import NO_SSL, rejects, rows, run, stamps, write

pytestmark = pytest.mark.quick


@pytest.mark.parametrize(
    ("name", "form", "count", "speaker", "words"),
    [
        ("bigvgan/dev-clean.txt", "filelist", 115, "", "A 'JOLLY' ART CRITIC"),
        ("commonvoice/en_validated.tsv", "commonvoice", 100, "02c9eef1", "In this phase"),
        ("commonvoice/ru_validated.tsv", "commonvoice", 100, "673764e8", "ноль"),
        ("coqui/metadata_wav.csv", "table", 8, "ljspeech", "Printing, in"),
        ("kaldi/mini_librispeech", "kaldi", 38, "lbi-1272", "BECAUSE YOU"),
        ("lhotse/libri/cuts.json", "lhotse", 1, "libri-sp", "EXAMPLE OF TEXT"),
        ("lhotse/lsmix/cuts.000000.jsonl.gz", "lhotse", 2, "", ""),
        ("lhotse/mini_librispeech", "lhotse", 38, "lbi-1272", "BECAUSE YOU"),
        (
            "mellotron/libritts_train_clean_100_audiopath_text_sid_atleast5min_val_filelist.txt",
            "filelist",
            100,
            "7367",
            "There was",
        ),
        ("nemo/an4_train_manifest.json", "nemo", 200, "", "yes"),
        ("vits/ljs_audio_text_val_filelist.txt", "filelist", 100, "", "The overwhelming"),
        ("vits/ljs_audio_text_val_filelist.txt.cleaned", "filelist", 100, "", "ð"),
        ("vits/vctk_audio_sid_text_val_filelist.txt", "filelist", 100, "88", "It had happened"),
        ("vits/vctk_audio_sid_text_val_filelist.txt.cleaned", "filelist", 100, "88", "\u026at"),
        ("../captions/musiccaps-public.csv", "table", 100, "", "The low quality"),
    ],
)
def test_every_real_listing_parses(data, name, form, count, speaker, words):
    settings = SourceSettings(path=str(data / "manifests" / name))
    ((found, part),) = OpenedCorpus(settings).found.parts
    listed = list(found.read(part, settings, Reading()))
    assert (found.name, len(listed), listed[0].speaker[:8]) == (form, count, speaker)
    assert (listed[0].text or "").startswith(words)
    assert not any(x.problem and x.problem[0] == "bad_row" for x in listed)
    with pytest.raises(PreprocessError, match=r"None of the .* exists\. Looked for|No row of"):
        items(settings.path)


CLEAN = 'path,speaker,text,start,end\nwavs/a.wav,007,"Hello, ""you""",0.5,1.25\nwavs/é.wav,Zoë,déjà ${x},1,2\n'
EXPECTED = [("a.wav", "007", 'Hello, "you"', 0.5, 0.75), ("é.wav", "Zoë", "déjà ${x}", 1.0, 1.0)]
SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "cp1252": CLEAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "semicolons": "sep=;\npath;speaker;text;start;end\n"
    'wavs/a.wav;007;"Hello, ""you""";0,5;1,25\nwavs/é.wav;Zoë;déjà ${x};1;2',
    "tabs": "path\tspeaker\ttext\tstart\tend\n"
    'wavs/a.wav\t007\tHello, "you"\t0:00.5\t1.25\nwavs/é.wav\tZoë\tdéjà ${x}\t1\t2',
    "header case": CLEAN.replace("path,speaker,text", "File Name, SPEAKER ,Text"),
    "title and blank rows": "My corpus,,,,\n\n" + CLEAN.replace("\nw", "\n,,,,\n\nw") + "\n\n",
    "trailing commas": CLEAN.replace("\n", ",,\n"),
    "backslashes": CLEAN.replace("wavs/", ".\\wavs\\"),
    "no extensions": CLEAN.replace(".wav", "").replace("wavs/", ""),
    "decomposed": CLEAN.replace("é.wav", unicodedata.normalize("NFD", "é.wav")),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_as_people_save_it(listing, caplog, form):
    assert facts(listing("all.csv", SAVED[form])) == EXPECTED
    assert not warnings(caplog)


def test_every_row_of_a_file_list_loads_unchanged(listing, tmp_path):
    listing(
        "metadata.csv",
        '\ufeffa | "Open quote, and | "Open quote, and \r\nb|你好 ${x}|你好 ${x}\r\n'
        'no bar here\r\né|"Whole."|"Whole."\r\n',
    )
    run(tmp_path, tmp_path / "out", NO_SSL, "max_failed=0.5")
    assert [row["text"] for row in rows(tmp_path / "out")] == ['"Open quote, and', "你好 ${x}", '"Whole."']
    assert "metadata.csv, line 3" in next(iter(rejects(tmp_path / "out").values()))["message"]


def test_a_stray_quote_swallows_no_row_and_a_quoted_line_break_is_kept(listing):
    path = listing("all.csv", 'path,text\na.wav,"open\nb.wav,shut"\né.wav,"two\nlines, here"\n')
    assert [x[2] for x in facts(path)] == ['"open', 'shut"', "two\nlines, here"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ('b.wav,x,"1,234",2', "'1,234'"),
        ("b.wav,x,2,1", "ends where"),
        ("b.wav,x,-1,1", "0 or more"),
        ("b.wav,x,y,1,2", "5 cells"),
        ("b.wav,x", "2 cells"),
        (",x,1,2", "no audio"),
    ],
)
def test_a_bad_row_is_named_by_line(listing, row, cause):
    ((code, message),) = problems(listing("all.csv", f"path,text,start,end\na.wav,x,0,1\n{row}\n"))
    assert (code, "all.csv, line 3" in message, cause in message) == ("bad_row", True, True)


@pytest.mark.parametrize("form", [",", ";", "\t", "json"])
def test_random_tables_come_back_as_written(listing, form):
    generator = random.Random(0)
    for _ in range(40):
        words = ["x", "é", "歌", ",", ";", "|", '"', "'", " ", "\\", "${y}", "\u2028", "007", *("\n" * (form != "\t"))]
        table = [
            {
                "path": f"wavs/{generator.choice('ab')}.wav",
                "text": f"<{''.join(generator.choices(words, k=6))}>",
                "speaker": f"{n:03}",
            }
            for n in range(generator.randint(1, 6))
        ]
        file = io.StringIO()
        if form == "json":
            file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in table)
        else:
            writer = csv.DictWriter(
                file, list(table[0]), delimiter=form, quoting=generator.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
            )
            writer.writeheader()
            writer.writerows(table)
        found = facts(listing("all.txt", file.getvalue().encode(generator.choice(["utf-8", "utf-8-sig", "utf-16"]))))
        assert [x[1:3] for x in found] == [(row["speaker"], row["text"]) for row in table]


@pytest.mark.slow
def test_mangled_listings_load_or_are_refused_but_never_crash(listing):
    generator, loaded = random.Random(1), 0
    cut = {"id": "c", "start": 0, "duration": 1, "channel": 0, "supervisions": [{"id": "s", "start": 0, "duration": 1}]}
    cut["recording"] = {"sources": [{"type": "file", "channels": [0], "source": "wavs/a.wav"}]}
    seeds = [
        CLEAN,
        "a|1|x y\nb|2|y z\n",
        '{"audio_filepath": "wavs/a.wav", "offset": 1, "duration": 1}\n' * 2,
        json.dumps(cut),
    ]
    seeds += ['{"flamingo_task": "t", "data": {"0": {"name": "wavs/a.wav"}}}', '[{"Uid": "u", "Path": "wavs/a.wav"}]']
    for _ in range(600):
        content = bytearray(generator.choice(seeds).encode())
        for _ in range(generator.randint(1, 3)):
            at = generator.randrange(len(content))
            content[at : at + generator.randint(0, 4)] = generator.choice(
                [b"", b'"', b"\n", b",", b"|", b"\0", b"\xff", b"[]", b"null", b"-"]
            )
        try:
            loaded += len(items(listing("all.txt", bytes(content))))
        except PreprocessError as error:
            assert "all.txt" in str(error)
    assert loaded > 100


@pytest.mark.parametrize(
    ("content", "settings"),
    [
        ("wavs/a.wav|007|Hello there.\n", {}),
        ("wavs/a.wav|Hello there.|007\n", {}),
        ("wavs/a.wav|007|EN|Hello there.\n", {}),
        ("x y|Hello there.|wavs/a.wav|007\n", {"columns": {"audio": "3", "text": "2", "speaker": "4"}}),
        (
            "Datei;Wer;Satz\nwavs/a.wav;007;Hello there.\n",
            {"columns": {"audio": "datei", "speaker": "Wer", "text": "Satz"}},
        ),
        (
            '[{"Dataset": "d", "Uid": "u", "Singer": "007", "Path": "wavs/a.wav", "Duration": 2.99, '
            '"Text": "Hello there."}]',
            {},
        ),
        ("DUMMY1/a.wav|007|Hello there.\n", {"strip_prefix": "DUMMY1"}),
        ("C:\\old\\wavs\\a.wav|007|Hello there.\n", {"root": "."}),
        ("/mnt/old/wavs/a.wav|007|Hello there.\n", {"root": "."}),
    ],
)
def test_ways_to_list_one_clip(listing, tmp_path, monkeypatch, content, settings):
    monkeypatch.chdir(tmp_path)
    assert facts(listing("lists/all.txt", content), **settings) == [("a.wav", "007", "Hello there.", 0.0, None)]


def test_unclear_columns_are_not_guessed(listing):
    with pytest.raises(PreprocessError, match=r"corpus\.columns\.text=3"):
        items(listing("all.txt", "a|yes|ann\nb|no|bob\n"))
    with pytest.raises(PreprocessError, match="is not a column"):
        items(listing("all.csv", CLEAN), columns={"text": "words"})


def test_a_missing_file_is_not_replaced_by_another_of_its_name(listing, tmp_path):
    write(tmp_path / "c.wav")
    assert items(listing("all.txt", "a.wav|x\nb.wav|y\nc.wav|z\n"))["c"].source == str(tmp_path / "wavs/c.wav")


def test_nemo_spans_and_other_fields_reach_the_manifest(listing, tmp_path):
    listed = [
        {"duration": 2.96, "mood": "Anger ", "tags": [1, {"x": None}], "num_frames": 5},
        {"offset": 1.5, "duration": 1, "mood": "sad"},
    ]
    listed += [{"duration": 1}, {"offset": 2.5, "duration": 0.6}, {"offset": 2, "duration": 9}, {"offset": 9}]
    path = listing(
        "train.json", "".join(json.dumps({"audio_filepath": "wavs/a.wav", "speaker": 7, **x}) + "\n" for x in listed)
    )
    summary = run(path, out := tmp_path / "out", NO_SSL, "max_failed=0.5", "corpus.labels.mood.anger=angry")
    assert [(x["id"], x["offset"], x["duration"], x.get("mood")) for x in rows(out)] == [
        ("wavs/a", 0, 3, "angry"),
        ("wavs/a_00001500", 1.5, 1, "sad"),
        ("wavs/a~2", 0, 1, None),
        ("wavs/a_00002500", 2.5, 0.5, None),
    ]
    assert summary.reasons == {"bad_span": 2}
    assert [rows(out)[0][x] for x in ("tags", "corpus_num_frames", "speaker", "split")] == [
        [1, {"x": None}],
        5,
        "7",
        "train",
    ]
    assert np.array_equal(
        load_audio(out / "audio/wavs/a_00001500.wav"), load_audio(tmp_path / "wavs/a.wav")[33075:55125]
    )


def test_caption_tables_lose_no_caption(listing, tmp_path):
    clotho = items(
        listing("clotho_captions_development.csv", "file_name,caption_1,caption_2,caption_3\na.wav,one,two,three\n")
    )
    assert [(x.id, x.text, x.split) for x in clotho.values()] == [
        ("a", "one", "train"),
        ("a~2", "two", "train"),
        ("a~3", "three", "train"),
    ]
    write(tmp_path / "val/Yabc.wav")
    audiocaps = listing("val.csv", "audiocap_id,youtube_id,start_time,caption\n1,abc,30,rain\n2,abc,30,water\n")
    assert facts(audiocaps) == [("Yabc.wav", "default", "rain", 0, None), ("Yabc.wav", "default", "water", 0, None)]


def test_audio_flamingo_json(listing):
    data = {"0": {"name": "a.wav", "prompt": "What?", "output": "A tone.", "audio_start": 1.0}}
    document = {"split": "val", "split_path": "wavs", "flamingo_task": "X-Caption", "total_num": 1, "data": data}
    (item,) = items(listing("x.json", json.dumps(document, indent=2))).values()
    assert (item.text, item.offset, item.split, item.fields["prompt"]) == ("A tone.", 1.0, "valid", "What?")


def test_lhotse_supervisions_and_cuts(listing, tmp_path):
    recording = {
        "id": "r",
        "sampling_rate": 22050,
        "sources": [{"type": "file", "channels": [0, 1], "source": "wavs/a.wav"}],
    }
    part = {"id": "s", "recording_id": "r", "start": 0.5, "duration": 1, "channel": 1, "text": "hi", "speaker": "x"}
    listing("m/x_recordings_dev.jsonl.gz", gzip.compress(json.dumps(recording).encode()))
    listing("m/x_supervisions_dev.jsonl.gz", gzip.compress(json.dumps(part).encode()))
    assert [(x.id, x.offset, x.duration, x.channel, x.split) for x in items(tmp_path / "m").values()] == [
        ("s", 0.5, 1, 1, "valid")
    ]
    cut = {
        "id": "c",
        "start": 1,
        "duration": 2,
        "channel": 0,
        "supervisions": [part, part | {"id": "t", "start": 0}],
        "recording": recording,
    }
    assert [(x.id, x.offset) for x in items(listing("cuts.jsonl", json.dumps(cut))).values()] == [("s", 1.5), ("t", 1)]


def test_kaldi_conversions_are_read_and_no_command_is_run(listing, tmp_path):
    commands = {
        "plain": "wavs/a.wav",
        "sox": "/usr/bin/sox wavs/a.wav -t wav -r 16000 -b 16 - |",
        "flac": "flac -c -d -s 'wavs/a.wav' |",
        "sph": "sph2pipe -f wav -p -c 1 wavs/a.wav |",
        "speed": "sox wavs/a.wav -t wav - speed 0.9 |",
        "chain": f"flac -c -d wavs/a.wav; touch {tmp_path}/ran |",
        "other": f"touch {tmp_path}/ran |",
        "url": "http://example.invalid/a.wav",
    }
    listing("data/wav.scp", "".join(f"{name} {x}\n" for name, x in commands.items()))
    listing(
        "data/segments",
        "".join(f"{name}-1 {name} 0.5 {-1 if name == 'sox' else 1.5}\n" for name in commands) + "x-1 x 0 1\n",
    )
    run(tmp_path / "data", out := tmp_path / "out", NO_SSL, "max_failed=1")
    assert [(x["id"], x["duration"], x.get("channel")) for x in rows(out)] == [
        ("plain-1", 1, None),
        ("sox-1", 2.5, None),
        ("flac-1", 1, None),
        ("sph-1", 1, 0),
    ]
    assert [x["reason"] for x in rejects(out).values()] == ["unsupported_source"] * 4 + ["bad_row"]
    assert "a touch command" in rejects(out)["other-1"]["message"]
    assert not (tmp_path / "ran").exists()


def test_no_id_writes_outside_the_output_directory(listing, tmp_path):
    names = ["../../up", f"{tmp_path}/absolute", "..\\win", ".", "a\0b", "x" * 600, "mel.npy/y", "mel"]
    path = listing("all.jsonl", "".join(json.dumps({"id": x, "path": "wavs/a.wav"}) + "\n" for x in names))
    before = set(stamps(tmp_path))
    run(path, tmp_path / "deep/out", NO_SSL, "~stages.pitch")
    assert [row["id"] for row in rows(tmp_path / "deep/out")] == names
    assert all(x.startswith("deep/out/") for x in set(stamps(tmp_path)) - before)
    assert len(list((tmp_path / "deep/out/mel").rglob("*.npy"))) == len(names)


def test_limits_on_lines_and_nesting(listing):
    path = listing("all.csv.gz", gzip.compress(b"path,text\nb.wav,Hi.\na.wav," + b"x" * (6 * text.MAX_LINE), 1))
    assert [x.text for x in items(path).values() if not x.problem] == ["Hi."]
    assert "line 3" in problems(path)[0][1]
    assert "characters, the limit" in problems(path)[0][1]
    for depth in (100, 100_000):
        path = listing("all.jsonl", '{"path": "a.wav"}\n{"path": "b.wav", "x": ' + "[" * depth + "]" * depth + "}\n")
        assert "line 2" in problems(path)[0][1]


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("a|Hello there.|José\n", ("José", "Hello there.", 0, None)),
        ("My corpus, v2\na|张三|你好。\n", ("张三", "你好。", 0, None)),
        ("id|text|normalized_text\na|Hi 2|Hi two\n", ("default", "Hi 2", 0, None)),
        ("clip,emotion\na,angry\n", ("default", None, 0, None)),
        ("FileName,SpeakerID,StartTime,EndTime\na.wav,s,1,2\n", ("s", None, 1, 1)),
        ("filename\tonset\toffset\na.wav\t0.5\t2\n", ("default", None, 0.5, 1.5)),
        ("file,start,duration\na.wav,,0.5\n", ("default", None, 0, 0.5)),
        ("file_name,path\nother.wav,wavs/a.wav\n", ("default", None, 0, None)),
    ],
)
def test_columns_that_are_easily_misread(listing, content, expected):
    assert facts(listing("metadata.csv", content).parent) == [("a.wav", *expected)]


def test_a_column_that_is_named_leaves_the_other_as_text(listing):
    path = listing("metadata.csv", "a|Mary Ann|Good Morning\n")
    with pytest.raises(PreprocessError, match="unclear"):
        items(path)
    assert facts(path, columns={"speaker": "2"})[0][1:3] == ("Mary Ann", "Good Morning")


def test_what_a_folder_holds_besides_the_chosen_listing_is_named(listing, tmp_path, caplog):
    listing("bad_files.txt", "wavs/a.wav\n")
    listing("transcripts.txt", "a.wav Hello there\n")
    assert [x.text for x in items(tmp_path).values()] == ["Hello there", None, None]
    listing("all.csv", CLEAN)
    listing("test.csv", CLEAN)
    caplog.clear()
    caplog.set_level("INFO")
    assert len(items(tmp_path)) == 2
    assert all(name in caplog.text for name in ("bad_files.txt", "transcripts.txt", "all.csv"))


def test_paths_from_elsewhere_are_neither_ignored_nor_merged(listing, tmp_path):
    listing("train.txt", "/old/alice/a.wav|One.\n/old/bob/a.wav|Two.\n")
    for root in (None, str(tmp_path)):
        with pytest.raises(PreprocessError, match=r"corpus\.root"):
            items(tmp_path, root=root)


def test_bare_names_are_found_in_their_speakers_folders(tmp_path):
    write(tmp_path / "alice/a.WAV", format="WAV")
    write(tmp_path / "bob/b.wav")
    (tmp_path / "metadata.csv").write_text("a|One.\nb|Two.\n")
    assert [x.source for x in items(tmp_path).values()] == [f"{tmp_path}/alice/a.WAV", f"{tmp_path}/bob/b.wav"]
