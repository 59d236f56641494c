"""Each trainer's export keeps that trainer's rules, and ends with a command whose paths lead to its files."""

import io
import json
import re
import shlex
from itertools import pairwise
from pathlib import Path

import pytest
import soundfile
import yaml
from pyarrow import parquet

from preprocess import PreprocessError, TextLists
from tests.support import rows, run, tone, write

pytestmark = pytest.mark.quick
CLIPS = {  # seconds, speaker, language, split and text
    "plain": (1, "ann", "en", "train", "I have 3 books."),
    "statement": (5, "ann", "en", "train", '"Quoted," she said | twice.'),
    "question": (6, "ann", "en", "train", "Is it\nso?"),
    "guest": (1, "bob|b", "en", "train", "Hello."),
    "long": (13, "ann", "en", "train", "It goes on."),
    "wordy": (2, "ann", "en", "train", "Words and " * 60 + "more"),
    "short": (0.35, "ann", "en", "train", "Oh."),
    "german": (1, "ann", "de", "train", "Guten Tag."),
    "mute": (1, "ann", "en", "train", None),
    "valid": (1, "aaron", "en", "valid", "Held out."),
    "test": (8, "ann", "en", "test", "This would be the best reference."),
}
TRAINING = {name for name, clip in CLIPS.items() if clip[3] == "train"}


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    listed = []
    for n, (name, (seconds, *fields)) in enumerate(CLIPS.items()):
        path = write(folder / f"in/{name}.wav", tone(100 + 10 * n, seconds, 16000), 16000)
        listed.append({"path": path.name, **dict(zip(("speaker", "language", "split", "text"), fields, strict=True))})
    (folder / "in/list.jsonl").write_text("\n".join(map(json.dumps, listed)))
    run(folder / "in/list.jsonl", folder / "out", "stages.audio.write=false", recipe="vocoder")
    return folder / "out"


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "Zoë's voice"


def export(made, folder, form, *more):
    """Gives the last line that is printed, and the cautions."""
    summary = run(None, made, "action=export", f"export.format={form}", f"export.path={folder}", *more, recipe=None)
    return summary.details[-1].splitlines()[-1].strip(), " ".join(summary.cautions)


def cells(path):
    return [line.split("|") for line in Path(path).read_text().splitlines()]


def left_out(paths, rate):
    """The training clips that are not among these files, which are all mono at that rate."""
    paths = list(paths)
    assert {(x.samplerate, x.channels) for x in map(soundfile.info, paths)} == {(rate, 1)}
    names = {Path(path).stem for path in paths}
    assert names <= TRAINING
    return TRAINING - names


def test_piper_gets_one_language_its_speakers_and_no_digits(made, folder):
    command, cautions = export(made, folder, "piper")
    words = shlex.split(command)
    assert words[:4] == ["python3", "-m", "piper.train", "fit"]
    options = dict(zip(words[4::2], words[5::2], strict=True))
    assert {"--data.voice_name", "--data.cache_dir", "--data.config_path"} <= options.keys()
    listed = cells(options["--data.csv_path"])
    paths = (Path(options["--data.audio_dir"], file) for file, _, _ in listed)
    assert left_out(paths, 22050) == {"short", "german", "mute"}
    assert listed[0] == ["plain.wav", "ann", "I have three books."]
    assert len({row[1] for row in listed}) == int(options["--model.num_speakers"]) == 2
    assert (options["--data.espeak_voice"], options["--model.sample_rate"]) == ("en-us", "22050")
    assert "one language, here en, so the export leaves out 1 clip (1.0 s)" in cautions


def test_piper_trains_on_most_of_a_small_set_and_has_a_clip_to_validate_on(made, folder):
    options = dict(pairwise(shlex.split(export(made, folder, "piper")[0])))
    count = len(cells(options["--data.csv_path"]))
    valid = int(count * float(options.get("--data.validation_split", 0.1)))
    assert (count, valid, int(options.get("--data.num_test_examples", 5))) == (6, 1, 1)


def test_an_export_above_the_stored_rate_names_the_setting_that_keeps_the_highs(tmp_path, out):
    run(write(tmp_path / "in/take.wav", tone(200, 1, 48000), 48000), out, recipe="vocoder")
    assert (
        "above 12,000 Hz. To keep that, run the recipe with sample_rate=40000" in export(out, tmp_path / "a", "wavs")[1]
    )
    run(tmp_path / "in/take.wav", out, "sample_rate=40000", recipe="vocoder")
    assert not export(out, tmp_path / "a", "wavs")[1]


def test_xtts_gets_at_most_11_6_seconds_and_200_characters(made, folder):
    command, cautions = export(made, folder, "coqui")
    _, _, program, training, validation, _ = shlex.split(command)
    compile(program, "command", "exec")
    assert 'train_gpt("en"' in program
    header, *listed = cells(training)
    assert header == cells(validation)[0] == ["audio_file", "text", "speaker_name"]
    assert left_out((folder / file for file, _, _ in listed), 22050) == {"long", "wordy", "short", "german", "mute"}
    assert cells(validation)[1:] == [["wavs/valid.wav", "Held out.", "aaron"]]
    assert not (folder / "wavs/long.wav").exists()
    assert re.search(r"11\.6 s, so the export leaves out 1 clip \(13\.0 s\).*stages\.cut\.max_seconds=10\.", cautions)
    export(made, folder, "coqui", "export.max_seconds=13")
    assert "wavs/long.wav" in (folder / "metadata.csv").read_text()


def test_gpt_sovits_gets_four_cells_with_a_whole_path_and_a_language_that_it_knows(made, folder):
    listed = cells(export(made, folder, "gpt_sovits")[0])
    assert left_out((path for path, _, _, _ in listed), 32000) == {"short", "german", "mute"}
    assert listed[0] == [f"{folder}/wavs/plain.wav", "ann", "en", "I have 3 books."]


def test_qwen_gets_one_speaker_and_one_reference_from_the_training_clips(made, folder):
    command, cautions = export(made, folder, "qwen_tts")
    words = shlex.split(command)
    options = dict(pairwise(words))
    assert options["--output_jsonl"] == options["--train_jsonl"]
    assert "--speaker_name=ann" in words
    assert options["--init_model_path"] == options["--local-dir"]  # its script copies that folder
    listed = list(map(json.loads, Path(options["--input_jsonl"]).read_text("ascii").splitlines()))
    assert left_out((row["audio"] for row in listed), 24000) == {"guest", "mute"}
    assert {row["ref_audio"] for row in listed} == {f"{folder}/wavs/statement.wav"}
    assert "leaves out 2 clips (2.0 s). For another, run the recipe with keep.one_of.speaker" in cautions
    with pytest.raises(PreprocessError, match="must be 24000"):
        export(made, folder, "qwen_tts", "export.sample_rate=16000")


def test_unsloth_gets_at_most_10_seconds_and_speakers_as_numbers(made, folder):
    path, split = eval(export(made, folder, "unsloth")[0], {"load_dataset": lambda path, split: (path, split)})
    listed = {row["id"]: row for row in parquet.read_table(f"{path}/data/{split}-00000.parquet").to_pylist()}
    assert TRAINING - listed.keys() == {"long", "mute"}
    assert {soundfile.info(io.BytesIO(row["audio"]["bytes"])).samplerate for row in listed.values()} == {24000}
    assert (listed["plain"]["source"], listed["guest"]["source"]) == ("0", "1")
    assert listed["question"]["text"] == "Is it so?"


def test_styletts2_gets_english_in_ipa_and_a_section_for_its_configuration(made, folder):
    words = shlex.split(export(made, folder, "styletts2")[0])
    assert words[4] == words[-1]
    theirs = "epochs: 50\ndata_params:\n  train_data: Data/train_list.txt"
    config = yaml.safe_load(theirs + Path(words[2]).read_text())["data_params"]
    assert config.keys() == {"train_data", "val_data", "root_path", "OOD_data", "min_length"}
    listed = cells(config["train_data"])
    paths = (Path(config["root_path"], file) for file, _, _ in listed)
    assert left_out(paths, 24000) == {"wordy", "short", "german", "mute"}
    assert listed[0] == ["plain.wav", "ˈaɪ hæv θɹˈiː bˈʊks .", "0"]  # noqa: RUF001
    assert [row[2] for row in cells(folder / "splits/valid.txt")] == ["2"]
    assert config["val_data"] == config["train_data"]  # it cannot validate on one clip


def test_rvc_gets_a_numbered_folder_for_each_speaker_and_needs_no_text(made, folder):
    *_, path, _, rate = shlex.split(export(made, folder, "wavs")[0])
    assert not left_out(Path(path).glob("*/*"), int(rate))
    assert sorted(x.name for x in Path(path).iterdir()) == ["0", "1"]
    assert [x.name for x in Path(path, "1").iterdir()] == ["guest.wav"]


@pytest.mark.parametrize("form", ["piper", "coqui", "gpt_sovits", "qwen_tts", "unsloth", "styletts2", "wavs"])
def test_each_is_a_corpus_again(made, folder, out, form):
    count = run(None, made, "action=export", f"export.format={form}", f"export.path={folder}", recipe=None).done
    run(folder, out, "stages.audio.write=false", recipe="vocoder")
    assert len(rows(out)) == count
    assert {("I have 3 books.", "ann", "train")} <= {(x["text"], x["speaker"], x["split"]) for x in rows(out)}


def test_an_export_that_would_be_empty_says_why_and_writes_nothing(made, folder):
    with pytest.raises(PreprocessError, match=r"no clip to export.*raise export\.max_seconds"):
        export(made, folder, "unsloth", "export.max_seconds=0.1")
    assert not folder.exists()


class Mine(TextLists):
    training_list = "mine.tsv"
    sample_rate, max_seconds = 8000, 4.0

    def line(self, clip):
        return f"{clip.path}\t{self.text(clip.fields)}"

    def how_to_train(self):
        return self.training_path


def test_a_users_class_is_a_format(made, folder):
    listed = Path(export(made, folder, f"{__name__}.Mine")[0]).read_text().splitlines()
    assert left_out((line.partition("\t")[0] for line in listed), 8000) == {"statement", "question", "long", "mute"}
    for name, said in ("pyper", "one of coqui"), ("no.Such", "cannot be imported"), ("pathlib.Path", "must be a class"):
        with pytest.raises(PreprocessError, match=said):
            export(made, folder, name)
