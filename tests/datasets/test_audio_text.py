import json
import socket
import subprocess
from collections import Counter

import numpy as np
import pytest
import torch
from torch.utils.data import DataLoader

from preprocess import ClipError, load_audio
from preprocess.datasets import AudioTextCollator, AudioTextDataset, Blend
from preprocess.datasets.audio_language.tokens import load_tokenizer
from tests.conftest import hub_model
from tests.support import REPO, environment, write


def listing(folder, *items):
    (folder / "x.json").write_text(
        json.dumps(
            {"flamingo_task": "x", "data": {str(n): {"prompt": "p", "output": "o", **x} for n, x in enumerate(items)}}
        )
    )
    return folder / "x.json"


@pytest.mark.parametrize(
    ("seconds", "overlap", "cap", "windows"),
    [
        (3, 0, 3, 1),
        (10, 0, 3, 1),
        (10.001, 0, 3, 2),
        (25, 0, 3, 3),
        (45, 0, 3, 3),
        (45, 0, 12, 5),
        (25, 2.5, 12, 3),
        (25.1, 2.5, 12, 4),
    ],
)
def test_window_counts_and_contents(tmp_path, t5, seconds, overlap, cap, windows):
    ramp = np.linspace(0.1, 0.9, round((seconds + 2) * 1000), dtype=np.float32)
    write(tmp_path / "a.wav", ramp, 1000, subtype="FLOAT")
    path = listing(tmp_path, {"name": "a.wav", "audio_start": 2})
    item = AudioTextDataset(path, t5, sample_rate=1000, overlap_seconds=overlap, max_windows=cap)[0]
    padded = np.pad(ramp[2000:], (0, 10_000))
    assert np.array_equal(item["audio"], [padded[round(n * (10 - overlap) * 1000) :][:10_000] for n in range(windows)])
    assert item["window_mask"].tolist() == [1] * windows


def test_real_music_is_scaled_and_quantised_and_silence_stays_zero(data, tmp_path, t5):
    song = data / "music/Fantasma_-_Los_Rombos.mp3"
    write(tmp_path / "silent.wav", np.zeros(999))
    write(tmp_path / "positive.wav", np.repeat([0, 0.25], 8000), 16000)
    path = listing(tmp_path, {"name": str(song), "audio_start": 160}, {"name": "silent.wav"}, {"name": "positive.wav"})
    music, silent, positive = (x["audio"] for x in AudioTextDataset(path, t5, peak_scale=True, quantize=True))
    expected = load_audio(song, sample_rate=16000)[160 * 16000 :]
    np.testing.assert_allclose(music[0, : len(expected)], expected / np.abs(expected).max(), atol=2**-14)
    assert torch.allclose(music * 32767, (music * 32767).round(), atol=0.01)
    assert (silent.abs().max(), positive.min(), positive.max()) == (0, 0, 1)


@pytest.mark.parametrize("name", ["google-t5/t5-small", "distilbert/distilgpt2"])
def test_text_follows_the_template_and_keeps_its_terminators(tmp_path, name):
    write(tmp_path / "a.wav")
    texts = [(" What IS it? ", "A Tone.\n"), ("why", "long " * 99), ("<audio> {output}", "<|endofchunk|>")]
    path = listing(tmp_path, *({"name": "a.wav", "prompt": prompt, "output": output} for prompt, output in texts))
    data = AudioTextDataset(path, hub_model(name, load_tokenizer), max_tokens=40)
    tokenizer, (plain, long, tricky) = data.tokenizer, (x["input_ids"].tolist() for x in data)
    whole = f"<audio>what is it?<SEP>a tone.<|endofchunk|>{tokenizer.eos_token}"
    assert plain == tokenizer(whole, add_special_tokens=False).input_ids
    assert (len(long), long[-2:]) == (40, plain[-2:])
    assert (tricky.count(plain[0]), tricky.count(plain[-2])) == (1, 1)
    batch = AudioTextCollator(tokenizer)(list(data))
    assert batch["attention_mask"].sum(1).tolist() == [len(plain), 40, len(tricky)]
    assert batch["input_ids"][0, -1] == tokenizer.pad_token_id


def test_an_unreadable_item_raises_or_is_skipped_and_recorded(tmp_path, t5):
    write(tmp_path / "long.wav", np.ones(25_000) / 2, 1000)
    write(tmp_path / "short.wav")
    path = listing(tmp_path, {"name": "long.wav"}, {"name": "gone.wav"}, {"name": "short.wav"})
    with pytest.raises(ClipError, match=r"gone\.wav does not exist"):
        list(DataLoader(AudioTextDataset(path, t5), None, num_workers=1))
    data = AudioTextDataset(path, t5, on_error="skip", skipped_file=tmp_path / "skipped.jsonl")
    collator = AudioTextCollator(data.tokenizer, max_windows=2)
    batch = collator(list(data))
    assert (batch["id"], batch["audio"].shape) == (["long", "short"], (2, 2, 160_000))
    assert batch["window_mask"].tolist() == [[1, 1], [1, 0]]
    assert len(collator([None])["audio"]) == 0
    assert len(Blend({"x": path}, exclude=[tmp_path / "skipped.jsonl"])) == 2


@pytest.mark.long
def test_two_processes_lose_no_item_and_count_none_twice(data, tmp_path, t5):
    clips = [{"name": str(x), "output": x.stem} for x in sorted(data.glob("captions/esc10/*/*.ogg"))[:30]]
    listing(tmp_path, *clips[17:]).rename(tmp_path / "valid.json")
    listing(tmp_path, *clips[:17])
    (tmp_path / "loaders.yaml").write_text(
        f"tokenizer: {t5}\nbatch_size: 4\nmax_eval_items: 11\ntrain:\n  sounds: {{path: x.json, weight: 0.5}}\n"
        f"valid:\n  sounds: valid.json\ntest:\n  music: {data}/music\n"
    )
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launcher = ["torchrun", "--nproc-per-node=2", "--master-addr=127.0.0.1", f"--master-port={port}"]
    arguments = [*launcher, REPO / "egs/audio_language/count_items.py", tmp_path / "loaders.yaml"]
    result = subprocess.run(arguments, env=environment(GLOO_SOCKET_IFNAME="lo"), capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    seen = json.loads(result.stdout.splitlines()[-1])
    assert {name: Counter(Counter(ids).values()) for name, ids in seen.items()} == {
        "train": {1: 17},
        "valid/sounds": {1: 11},
        "test/music": {1: 9},
    }


@pytest.mark.parametrize("template", ["<audio>{prompt}{sep}{output}{eos}", "<audio>ask {prompt} say {output}{eos}"])
def test_a_prompt_that_fills_max_tokens_gives_way_to_the_output_with_a_warning(tmp_path, t5, template, caplog):
    write(tmp_path / "a.wav")
    texts = [("why " * 99, "a tone"), ("why " * 99, "long " * 99), ("why " * 15, "long " * 99), ("why", "long " * 99)]
    path = listing(tmp_path, *({"name": "a.wav", "prompt": prompt, "output": output} for prompt, output in texts))
    data = AudioTextDataset(path, t5, template=template, max_tokens=23)
    ids = [item["input_ids"] for item in data]
    assert [(len(x), x[-1]) for x in ids] == [(23, data.tokenizer.eos_token_id)] * 4
    short, long, fitting, _ = data.tokenizer.batch_decode(ids, skip_special_tokens=True)
    assert short.endswith("why say a tone" if "say" in template else "why a tone")
    assert long.count("long") == 10
    assert fitting.count("why") == 15
    warnings = [record.getMessage() for record in caplog.records if "max_tokens=23" in record.getMessage()]
    assert ["no room for its output" in x for x in warnings] == [True, True]
    assert data.items[1]["id"] in warnings[1]


@pytest.mark.parametrize(
    ("seconds", "output", "refusal"),
    [
        (44, "so it goes " * 35, "lasts longer than the 30 s"),
        (44, "我们今天去公园" * 25, "lasts longer than the 30 s"),
        (44, "A dog barks twice while rain falls on a tin roof and cars pass in the distance.", None),
        (30.02, "so it goes " * 30, None),
        (3, "long " * 600, "more than 512 tokens"),
    ],
    ids=["transcript", "unspaced", "caption", "padded", "tokens"],
)
def test_only_the_sound_under_a_caption_is_cut(tmp_path, t5, seconds, output, refusal):
    write(tmp_path / "a.wav", np.full(round(seconds * 1000), 0.5), 1000)
    path = listing(tmp_path, {"name": "a.wav", "output": output})
    if refusal:
        with pytest.raises(ClipError, match=f"a in x.json .*{refusal}"):
            AudioTextDataset(path, t5)[0]
        assert AudioTextDataset(path, t5, on_error="skip")[0] is None
    else:
        assert AudioTextDataset(path, t5)[0]["audio"].shape == (3, 160_000)
