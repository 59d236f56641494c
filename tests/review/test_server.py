"""The server's guards and answers, asked without a socket."""

import base64
import importlib.util
import json
import shutil
import tarfile
import time

import numpy as np
import pyarrow
import pytest
from pyarrow import parquet

from preprocess import load_audio
from preprocess.errors import DirectoryError, SettingsError
from preprocess.io import addresses
from preprocess.io.wav import decode_wav
from preprocess.review import sound
from preprocess.review.api import Api
from preprocess.review.differences import differences
from preprocess.review.server import app_of
from preprocess.store.directory import Directory
from tests.corpus.test_buckets import s3, server  # noqa: F401
from tests.review.conftest import SETTINGS
from tests.support import NO_SSL, SAMPLE, encode, rows, run, stamps, tones

pytestmark = pytest.mark.quick
OWN = {"Origin": "http://localhost"}


class Client:
    def __init__(self, out):
        self.raw = app_of(Api(out), "secret").test_client()

    def get(self, name, **query):
        return self.raw.get(f"/secret/api/{name}", query_string=query).json

    def post(self, name, **body):
        return self.raw.post(f"/secret/api/{name}", json=body, headers=OWN)

    def edit(self, clip_id, **changes):
        return self.post("edit", id=clip_id, version=self.get("clip", id=clip_id)["version"], changes=changes)

    def ids(self, **filters):
        self.get("clips")
        while self.get("state")["checking"]:
            time.sleep(0.02)
        return self.get("clips", **filters)["ids"]

    def samples(self, clip_id, **more):
        answer = self.get("sound", id=clip_id, **more)
        return decode_wav(base64.b64decode(answer["wav"])), answer


@pytest.fixture
def client(made):
    return Client(made)


def test_every_address_needs_the_secret(client):
    assert [client.raw.get(f"/secret/{x}").status_code for x in ("", "main.js", "api/state")] == [200] * 3
    for path in ("/", "/main.js", "/api/state", "/secre/", "/secrets/api/state", "/sécret/", "/page/main.js"):
        answer = client.raw.get(path)
        assert (answer.status_code, "secret" in answer.text) == (403, False)


def test_only_loopback_names_and_the_page_itself_are_answered(client, made):
    for host in ("localhost:9000", "127.0.0.1:8765", "[::1]:80"):
        assert client.raw.get("/secret/api/state", headers={"Host": host}).status_code == 200
    for host in ("site.invalid", "localhost.site.invalid:8765", "127.0.0.1.site.invalid"):
        assert client.raw.get("/secret/api/state", headers={"Host": host}).status_code == 403
    edit = {"id": "plain", "version": client.get("clip", id="plain")["version"], "changes": {"drop": True}}
    for headers in ({}, {"Origin": "null"}, {"Origin": "http://site.invalid"}, {"Origin": "http://localhost:1"}):
        assert client.raw.post("/secret/api/edit", json=edit, headers=headers).status_code == 403
    assert client.raw.get("/secret/api/state", headers={"Origin": "http://site.invalid"}).status_code == 403
    assert client.raw.get("/secret/api/apply").status_code == 404
    assert not (made / "corrections.jsonl").exists()
    assert "default-src 'none'" in client.raw.get("/secret/").headers["Content-Security-Policy"]


def test_only_the_directorys_clips_are_served_and_only_by_id(client, made):
    for name in (rows(made)[0]["source"], "audio/plain.wav", "../made/audio/plain", ""):
        assert client.get("sound", id=name)["message"].startswith("No clip has the id")
    for path in ("../api.py", "%2e%2e/api.py", "manifest.jsonl", "api/refresh"):
        assert client.raw.get(f"/secret/{path}").status_code == 404
    assert client.edit("plain", clip={"recording": "other"}).status_code == 400


def test_an_edit_of_a_clip_that_has_changed_is_refused(client, made):
    shown = client.get("clip", id="wrong")["version"]
    assert Client(made).edit("wrong", text="The hat sat down.").status_code == 200
    assert client.post("edit", id="wrong", version=shown, changes={"text": "The bat."}).status_code == 409
    assert client.get("clip", id="wrong")["text"] == "The hat sat down."
    assert len(rows(made, "corrections.jsonl")) == 1


def test_findings_come_first_and_then_the_worst_scores(client):
    ids = client.ids()
    found = [name for name in ids if any(":" in x.split()[0] for x in client.get("clip", id=name)["reasons"])]
    assert "loud" in found
    assert ids[: len(found)] == found
    rest = [client.get("clip", id=name)["scores"]["heard_confidence"] for name in ids[len(found) :]]
    assert len(rest) > 2
    assert rest == sorted(rest)
    assert "samples are clipped" in " ".join(client.get("clip", id="loud")["reasons"])
    assert "heard_confidence is 0.30" in client.get("clip", id="chinese")["reasons"][-1]


def test_filters(client):
    assert client.ids(search="HAT SAT") == ["wrong"]
    assert client.ids(search="公园") == ["chinese"]
    assert client.ids(speaker="ann", order="time") == ["plain", "wrong"]
    assert client.ids(finding="clipping") == ["loud"]
    assert client.ids(score="heard_confidence", least="0.25", most="0.75", order="time") == ["arabic", "chinese"]
    assert sorted(client.ids(show="rejected")) == ["absent", "broken", "filtered"]
    assert client.ids(show="all", finding="unreadable") == ["broken"]
    assert "cannot be decoded" in client.get("sound", id="broken")["message"]


def test_the_last_reports_findings_are_used_too(made):
    (made / "audit.jsonl").write_text(json.dumps({"id": "plain", "check": "duplicate", "message": "It is a copy."}))
    assert Client(made).ids(finding="duplicate") == ["plain"]


def test_a_review_resumes_and_knows_what_is_applied(client, made, listed):
    first, second, third, *_ = client.ids()
    client.edit(first, accept=True)
    key = client.edit(second, text="Mended.").json["key"]
    again = Client(made)
    assert again.ids(show="unreviewed")[0] == again.ids()[again.get("clips")["resume"]] == third

    def states():
        return [again.get("clip", id=name)["state"] for name in (first, second, third)], again.get("state")["pending"]

    assert states() == (["accepted", "pending", "new"], 1)
    run(listed.parent / "in/clips.jsonl", made, *SETTINGS)
    assert states() == (["accepted", "applied", "new"], 0)
    again.post("undo", key=key)
    assert states() == (["accepted", "pending", "new"], 1)


def test_the_caret_alone_splits_a_clip_whose_words_have_times(client):
    def split(clip_id, before, after):
        place = {"time": None, "before": before, "after": after, "is_by_caret": True}
        return client.post("split", id=clip_id, version=client.get("clip", id=clip_id)["version"], **place).json

    first = split("plain", "One two t", "hree four.")["clip"]
    assert (first["text"], first["end"], first["after"]["text"]) == ("One two", 1.8, "three four.")
    assert "pause or click where it divides" in split("wrong", "The cat", " sat down.")["message"]


def test_a_bad_row_or_a_full_disk_is_said_and_nothing_is_saved(client, made, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        assert "No space left" in client.edit("plain", text="Other.").json["message"]
    (made / "corrections.jsonl").write_text('{"id": "plain", "txt": "Other."}\n')
    assert "line 1" in client.get("state")["message"]


@pytest.mark.parametrize(
    ("text", "heard", "in_text", "in_heard"),
    [
        ("Don't go, Ann!", "don\u2019t go ann", [], []),
        ("The cat sat.", "The hat sat down.", ["cat"], ["hat", "down"]),
        ("今天天气好", "今天天汽好", ["气"], ["汽"]),
        ("यह किताब है", "यह कताब है", ["किताब"], ["कताब"]),
        ("ខ្ញុំទៅ។", "ខ្ញុំទៅ", [], []),
        ("བོད་ཡིག", "བོད་ཡིན།", ["ག"], ["ན"]),
        ("", "Yes.", [], ["Yes"]),
    ],
)
def test_differences(text, heard, in_text, in_heard):
    for whole, pieces, expected in zip((text, heard), differences(text, heard), (in_text, in_heard), strict=True):
        assert "".join(piece for piece, _ in pieces) == whole
        assert [piece for piece, differs in pieces if differs] == expected


@pytest.mark.parametrize(("name", "codec"), [("a.mp3", "libmp3lame"), ("a.m4a", "aac"), ("a.tar::a.mp3", "libmp3lame")])
def test_the_sound_is_the_span_and_two_seconds_on_each_side(tmp_path, out, name, codec):
    speech = np.concatenate([load_audio(path) for path in sorted(SAMPLE.glob("*/*.flac"))])
    path = encode(tmp_path / name.rpartition("::")[2], speech[None], 16000, codec)
    with tarfile.open(tmp_path / "a.tar", "w") as tar:
        tar.add(path, path.name)
    offsets = {"late": 26, "start": 1, "middle": 14}
    lines = [json.dumps({"id": x, "audio": name, "offset": at, "duration": 2}) for x, at in offsets.items()]
    (tmp_path / "clips.jsonl").write_text("\n".join(lines))
    run(tmp_path / "clips.jsonl", out, "~stages.pitch", NO_SSL)
    client, whole = Client(out), load_audio(path)
    for clip_id, offset in offsets.items():
        samples, answer = client.samples(clip_id)
        assert answer["start"] == max(offset - 2, 0)
        expected = whole[round(16000 * answer["start"]) : 16000 * (offset + 4)]
        assert np.std(samples - expected) < 0.02 * np.std(expected)  # AAC's decoder draws some noise anew


def test_a_long_clip_comes_in_parts_and_stored_audio_stands_in_for_a_source(tmp_path, out, monkeypatch):
    monkeypatch.setattr(sound, "PART_SECONDS", 3.0)
    corpus = shutil.copytree(SAMPLE / "austen", tmp_path / "in")
    run(corpus, out, "~stages.pitch", NO_SSL, "sample_rate=16000")
    whole = load_audio(corpus / "0870.flac")
    samples, answer = Client(out).samples("0870", part=2)
    assert (answer["parts"], answer["start"]) == (3, 4)
    np.testing.assert_allclose(samples, whole[64000:], atol=1e-4)
    shutil.rmtree(corpus)
    samples, answer = Client(out).samples("0870", part=1)
    assert answer["start"] == 3
    np.testing.assert_allclose(samples, whole[48000:96000], atol=1e-4)


@pytest.mark.slow
def test_the_directories_of_an_earlier_release_open_and_stay_as_they_are(second_release):
    for out in (path.parent for path in second_release.glob("out/*/dataset.json")):
        before, client = stamps(out), Client(out)
        ids = client.ids(show="all")
        assert {row["id"] for row in rows(out) if "variant_of" not in row} <= set(ids)
        assert [client.get("clip", id=name)["id"] for name in ids] == ids
        answer = client.get("sound", id=rows(out)[0]["id"])  # the corpus is not where it was
        assert "wav" in answer if "audio" in Directory(out).features else "does not exist" in answer["message"]
        assert stamps(out) == before


def test_a_recipe_without_text_or_speakers(tmp_path, out):
    for text in tones(tmp_path / "in", 3, speakers=("",)).glob("*.txt"):
        text.unlink()
    run(tmp_path / "in", out, recipe="vocoder")
    client = Client(out)
    assert [client.get("clip", id=name)["text"] for name in client.ids(order="time")] == [None] * 3
    assert client.edit("1", text="A tone.").json["clip"]["text"] == "A tone."
    assert [(x["name"], x["clips"]) for x in client.get("speakers")] == [("default", 3)]


def test_a_missing_extra_or_directory_is_named(tmp_path, monkeypatch):
    with pytest.raises(DirectoryError, match="does not exist"):
        run(None, tmp_path / "none", "action=review", recipe=None)
    find_spec = importlib.util.find_spec
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None if name == "flask" else find_spec(name))
    with pytest.raises(SettingsError, match="action=review needs the review extra"):
        run(None, tmp_path / "none", "action=review", recipe=None)


@pytest.mark.slow
def test_clips_in_a_parquet_file_in_a_bucket_are_played(s3, tmp_path, out, monkeypatch):  # noqa: F811
    clips = sorted(SAMPLE.glob("cards/*.flac"))
    cells = [{"audio": {"bytes": path.read_bytes(), "path": path.name}, "text": "Cards."} for path in clips]
    parquet.write_table(pyarrow.Table.from_pylist(cells), tmp_path / "clips.parquet")
    s3.put("review/clips.parquet", (tmp_path / "clips.parquet").read_bytes())
    run("s3://data/review", out, "~stages.pitch", NO_SSL, "stages.audio.write=false", "sample_rate=16000")
    monkeypatch.setattr(addresses, "_allowed", set())  # as in a new process
    client = Client(out)
    for number in (2, 0):
        np.testing.assert_allclose(client.samples(rows(out)[number]["id"])[0], load_audio(clips[number]), atol=1e-4)
