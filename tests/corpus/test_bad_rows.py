"""One bad row, in any kind of listing and at any place, costs at most its own clip."""

import re

import pytest

from preprocess.corpus.files.text import MAX_LINE
from tests.corpus.support import items

TEXTS = ["Le café est fermé.", "Close the gate, please.", "Nobody heard the bell ring.", "Ein süßer Apfel fällt."]
RECORDING = '"recording": {{"id": "r", "sources": [{{"type": "file", "channels": [0], "source": "wavs/u{n}.wav"}}]}}'
# For each form, its files: the start, the row of clip n, what is between two rows, and the end.
FORMS = {
    "bars": {"list.txt": ("", "wavs/u{n}.wav|Ann|{text}", "\n", "\n")},
    "ljspeech": {"metadata.csv": ("", "u{n}|{text}|{text}", "\n", "\n")},
    "tabs": {"list.txt": ("", "u{n}\t{text}", "\n", "\n")},
    "spaces": {"list.txt": ("", "u{n} {text}", "\n", "\n")},
    "commas": {"list.csv": ("", 'wavs/u{n}.wav,"{text}"', "\n", "\n")},
    "festival": {"txt.done.data": ("", '( u{n} "{text}" )', "\n", "\n")},
    "csv": {"list.csv": ("path,text,speaker\n", 'wavs/u{n}.wav,"{text}",Ann', "\r\n", "\r\n")},
    "commonvoice": {"train.tsv": ("client_id\tpath\tsentence\tage\n", "ann\tu{n}.wav\t{text}\t", "\n", "\n")},
    "jsonl": {"list.jsonl": ("", '{{"audio_filepath": "wavs/u{n}.wav", "text": "{text}"}}', "\n", "\n")},
    "array": {"list.json": ("[\n", '  {{\n    "text": "{text}",\n    "path": "wavs/u{n}.wav"\n  }}', ",\n", "\n]\n")},
    "tight array": {"list.json": ("[", '{{"path":"wavs/u{n}.wav","text":"{text}"}}', ",", "]")},
    "object": {"list.json": ("{\n", '  "u{n}": {{"wav": "wavs/u{n}.wav", "text": "{text}"}}', ",\n", "\n}\n")},
    "flamingo": {
        "list.json": (
            '{"flamingo_task": "t", "data": {',
            '"{n}": {{"name": "u{n}.wav", "output": "{text}"}}',
            ",",
            "}}",
        )
    },
    "lhotse": {
        "cuts.jsonl": (
            "",
            '{{"id": "u{n}", "start": 0, "duration": 1, "supervisions": [{{"text": "{text}"}}], ' + RECORDING + "}}",
            "\n",
            "\n",
        )
    },
    "kaldi": {"wav.scp": ("", "u{n} wavs/u{n}.wav", "\n", "\n"), "text": ("", "u{n} {text}", "\n", "\n")},
    "fairseq": {"list.tsv": ("wavs\n", "u{n}.wav\t48000", "\n", "\n"), "list.wrd": ("", "{text}", "\n", "\n")},
}
FAULTS = {
    "NUL": b"\0",
    "zeros": bytes(512),
    "control": b"\x1a",
    "bad byte": b"\xff",
    "half a letter": b"\xe4\xbb",
    "bar": b"|",
    "tab": b"\t",
    "comma": b",",
    "quote": b'"',
    "backslash": b"\\",
    "long": b"la " * (MAX_LINE // 3 + 1),
}


def content(parts, bad, fault):
    start, row, between, end = parts
    rows = [row.format(n=n, text=text[:3] + "~" * (n == bad) + text[3:]) for n, text in enumerate(TEXTS)]
    return (start + between.join(rows) + end).encode().replace(b"~", fault, 1).replace(b"~", b"")


def read(tree, files, **settings):
    """The texts by the clips' numbers, and the messages of the rejects."""
    corpus = tree(" ".join(f"wavs/u{n}.wav" for n in range(4)), files)
    found = items(corpus / next(iter(files)), **settings).values()
    texts = {int(x.source[-5]): x.text for x in found if not x.problem}
    return texts, [x.problem[1] for x in found if x.problem]


@pytest.mark.parametrize("fault", FAULTS)
@pytest.mark.parametrize("form", FORMS)
def test_a_bad_row_costs_at_most_its_own_clip(tree, form, fault):
    for bad in 0, 1, 3:
        files = {name: content(x, bad, FAULTS[fault]) for name, x in FORMS[form].items()}
        is_utf8 = FAULTS[fault].decode(errors="ignore").encode() == FAULTS[fault]
        texts, rejects = read(tree, files, encoding=None if is_utf8 else "utf-8")  # else no encoding is evident
        assert {n: x for n, x in texts.items() if n != bad} == {n: x for n, x in enumerate(TEXTS) if n != bad}
        assert len(rejects) == (bad not in texts)
        assert all(re.search(r", (line|entry|item) \w+: ", message) for message in rejects)
        cause = {"NUL": "NUL", "zeros": "NUL", "bad byte": "not valid", "long": "the limit"}.get(fault)
        assert cause is None or cause in rejects[0]


@pytest.mark.parametrize("settings", [{}, {"columns": {"audio": "audio_filepath", "text": "text"}}])
def test_a_first_row_without_audio_is_no_model_for_the_others(tree, settings):
    rows = content(FORMS["jsonl"]["list.jsonl"], None, b"").replace(b"audio_filepath", b"note", 1)
    texts, rejects = read(tree, {"list.jsonl": rows}, **settings)
    assert list(texts.values()) == TEXTS[1:]
    assert "line 1: it names no audio file" in rejects[0]


@pytest.mark.parametrize(("old", "new", "lost"), [(b'",', b'",,', 1), (b'",', b'"', 1), (b"},", b"},,", 0)])
def test_a_comma_too_many_or_too_few_in_an_array_costs_at_most_its_entry(tree, old, new, lost):
    rows = content(FORMS["tight array"]["list.json"], None, b"").replace(old, new, 1)
    texts, rejects = read(tree, {"list.json": rows})
    assert (list(texts.values()), len(rejects)) == (TEXTS[lost:], lost)


def test_a_key_that_kaldi_lists_twice_costs_its_clip(tree):
    files = {name: content(x, None, b"") for name, x in FORMS["kaldi"].items()}
    texts, rejects = read(tree, files | {"text": files["text"] + b"u0 Other words.\n"})
    assert list(texts.values()) == TEXTS[1:]
    assert "text, line 5: u0 is listed twice" in rejects[0]


def test_a_stray_mark_in_one_speakers_name_leaves_the_column_the_speakers(tree):
    rows = content(FORMS["bars"]["list.txt"], None, b"").replace(b"Ann", b'Ann",', 1)
    assert read(tree, {"list.txt": rows}) == (dict(enumerate(TEXTS)), [])


@pytest.mark.parametrize("form", ["bars", "ljspeech", "csv", "jsonl", "kaldi"])
def test_nuls_that_pad_every_text_cost_nothing(tree, form):
    padded = {name: [x.replace("{text}", "{text}\0\0") for x in parts] for name, parts in FORMS[form].items()}
    assert read(tree, {name: content(x, None, b"") for name, x in padded.items()}) == (dict(enumerate(TEXTS)), [])
