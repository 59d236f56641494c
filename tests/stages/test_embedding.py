import shutil

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from preprocess import PreprocessError, load_audio
from tests import tiny_models
from tests.stages.test_ssl import stock, unit
from tests.support import REPO, SAMPLE, count_decoding, load, rows, run, tone, tones, write

OWN = REPO / "egs/own_network/own_network.yaml"


def stock_whisper(name, y):
    inputs = transformers.AutoFeatureExtractor.from_pretrained(name)(y, sampling_rate=16000, return_tensors="pt")
    with torch.no_grad():
        states = transformers.AutoModel.from_pretrained(name).encoder(inputs.input_features).last_hidden_state
    return states[0, : -(-len(y) // 320)].T.numpy()


def test_whisper_content_equals_stock_and_goes_past_30_seconds(tmp_path, whisper, tiny):
    short = load_audio(SAMPLE / "austen/0870.flac")
    write(tmp_path / "in/short.wav", short, 16000)
    write(tmp_path / "in/long.wav", long := np.resize(short, 50 * 16000), 16000)
    models = f"stages.whisper.model={whisper}", tiny.replace("ssl", "content", 1)
    run(tmp_path / "in", out := tmp_path / "out", *models, recipe="svc")
    np.testing.assert_allclose(load(out, "whisper", "short"), stock_whisper(whisper, short), atol=2e-3, strict=True)
    first, last = stock_whisper(whisper, long[:480_000]), stock_whisper(whisper, long[-480_000:])
    np.testing.assert_allclose(load(out, "whisper", "long"), np.c_[first[:, :1250], last[:, 250:]], atol=2e-3)
    assert load(out, "whisper_durations", "long").sum() == load(out, "content_durations", "long").sum() == 4687


def test_a_contentvec_checkpoints_final_projection(tmp_path):
    folder = tiny_models.speech_encoder(tmp_path / "model", "HubertModel")
    extra = {"final_proj.weight": torch.randn(8, 32), "final_proj.bias": torch.randn(8)}
    save_file(load_file(folder / "model.safetensors") | extra, folder / "model.safetensors", {"format": "pt"})
    settings = "~stages.whisper", f"stages.content.model={folder}", "stages.content.projection=final_proj"
    run(SAMPLE, tmp_path / "out", *settings, "corpus.limit=1", recipe="svc")
    states = stock(folder, load_audio(SAMPLE / "austen/0870.flac"))[0][-1]
    expected = extra["final_proj.weight"] @ states + extra["final_proj.bias"][:, None]
    np.testing.assert_allclose(load(tmp_path / "out", "content", "austen/0870"), expected, atol=1e-3)


def test_speaker_verification_windows_equal_stock(tmp_path):
    head = {"tdnn_dim": (16, 16, 16, 16, 24), "xvector_output_dim": 10, "use_weighted_layer_sum": True}
    folder = tiny_models.speech_encoder(tmp_path / "model", "WavLMForXVector", **head)
    stage = "stages.embedding._target_=preprocess.stages.Embedding", f"stages.embedding.model={folder}"
    run(SAMPLE / "cards", out := tmp_path / "out", "~stages.ssl", *stage)
    model, extractor = transformers.WavLMForXVector.from_pretrained(folder), transformers.Wav2Vec2FeatureExtractor()
    for clip, count in (("001", 1), ("005", 3)):
        y = np.pad(load_audio(SAMPLE / f"cards/{clip}.flac"), (0, 32000))
        inputs = (extractor(y[16000 * n :][:32000], sampling_rate=16000, return_tensors="pt") for n in range(count))
        with torch.no_grad():
            expected = unit(sum(unit(model(**x).embeddings[0]) for x in inputs))
        np.testing.assert_allclose(load(out, "embedding", clip), expected, atol=1e-4)


def test_a_track_is_the_mean_of_its_real_chunks_by_stock_whisper(data, tmp_path, whisper):
    (tmp_path / "in").mkdir()
    minute = shutil.copy(data / "music/Kevin_MacLeod_-_Vibe_Ace.ogg", tmp_path / "in/a.ogg")
    brief = shutil.copy(data / "music/sorohanro_-_solo-trumpet-06.hq.ogg", tmp_path / "in/b.ogg")
    run(
        tmp_path / "in",
        out := tmp_path / "out",
        f"stages.embedding.model={whisper}",
        "split.valid=0",
        "split.test=0",
        recipe="clip_embeddings",
    )
    y = load_audio(minute, sample_rate=16000)
    pieces = np.split(y, [480_000, 960_000])
    chunks = [stock_whisper(whisper, piece).mean(1) for piece in pieces]
    mean = np.average(chunks, 0, [len(piece) for piece in pieces])
    expected = [mean, stock_whisper(whisper, load_audio(brief, sample_rate=16000)).mean(1)]
    np.testing.assert_allclose(np.load(out / "embeddings/train.npy", mmap_mode="r"), expected, atol=1e-4)


def test_a_tail_counts_by_its_length_and_a_sliver_does_no_harm(tmp_path, out):
    first, rest = tone(200, 30, 16000), tone(900, 29, 16000)
    tracks = {"first": first, "rest": rest, "whole": np.r_[first, rest], "sliver": np.r_[first, rest[:5]]}
    for name, samples in tracks.items():
        write(tmp_path / f"in/{name}.wav", samples, 16000)
    run(tmp_path / "in", out, recipe=OWN)
    found = {name: load(out, "embedding", name) for name in tracks}
    np.testing.assert_allclose(found["whole"], (30 * found["first"] + 29 * found["rest"]) / 59, atol=1e-4)
    np.testing.assert_allclose(found["sliver"], found["first"], atol=1e-4)


@pytest.mark.long
def test_ten_tracks_on_any_number_of_shards_give_one_table(data, tmp_path, whisper):
    tables = []
    for count in (1, 3, 4):
        for index in range(count):
            shard = f"shard.index={index}", f"shard.count={count}", f"stages.embedding.model={whisper}"
            run(
                data / "captions/esc10",
                out := tmp_path / str(count),
                *shard,
                "corpus.limit=10",
                "split.valid=0.3",
                recipe="clip_embeddings",
            )
        tables.append({x: np.load(out / f"embeddings/{x}.npy") for x in ("train", "valid", "test")})
    for split, table in tables[0].items():
        assert all(np.array_equal(other[split], table) for other in tables)
        assert table.tolist() == [load(out, "embedding", x["id"]).tolist() for x in rows(out) if x["split"] == split]
    assert sum(map(len, tables[0].values())) == 10


@pytest.mark.parametrize("fusion", [False, True])
def test_clap_equals_stock_on_pieces_of_ten_seconds(tmp_path, fusion):
    folder = tiny_models.clap(tmp_path / "model", fusion=fusion)
    y = np.resize(load_audio(SAMPLE / "austen/0870.flac", sample_rate=48000), 14 * 48000)
    write(tmp_path / "in/a.wav", y, 48000, subtype="FLOAT")
    write(tmp_path / "in/b.wav")
    run(tmp_path / "in", tmp_path / "out", f"stages.embedding.model={folder}", recipe="clip_embeddings")
    model, extractor = (
        transformers.ClapModel.from_pretrained(folder),
        transformers.ClapFeatureExtractor.from_pretrained(folder),
    )
    with torch.no_grad():
        inputs = (extractor(x, sampling_rate=48000, return_tensors="pt") for x in np.split(y, [480_000]))
        first, rest = (model.get_audio_features(x.input_features.float(), x.is_longer).pooler_output[0] for x in inputs)
    np.testing.assert_allclose(load(tmp_path / "out", "embedding", "a"), (10 * first + 4 * rest) / 14, atol=1e-4)


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 0.05), ("float16", 0.01)])
def test_the_wav2vec2_family_and_half_precision(tmp_path, tiny, precision, tolerance):
    run(
        SAMPLE / "cards",
        tmp_path,
        tiny.replace("ssl", "embedding", 1),
        f"stages.embedding.precision={precision}",
        recipe="clip_embeddings",
    )
    expected = stock(tiny.partition("=")[2], load_audio(SAMPLE / "cards/005.flac"))[0][-1].mean(1).numpy()
    np.testing.assert_allclose(load(tmp_path, "embedding", "005"), expected, atol=tolerance, strict=True)


def test_no_more_of_a_track_is_decoded_than_is_used(tmp_path, monkeypatch):
    write(tmp_path / "in/a.mp3", tone(seconds=60))
    decoded = count_decoding(monkeypatch)
    windows = "stages.embedding.window_seconds=2", "stages.embedding.max_windows=3"
    run(tmp_path / "in", tmp_path / "out", *windows, recipe=OWN)
    assert sum(decoded) / 22050 < 8
    assert rows(tmp_path / "out")[0]["duration"] == 6
    run(tmp_path / "in", tmp_path / "whole", *windows, "stages.mel._target_=preprocess.stages.Mel", recipe=OWN)
    np.testing.assert_allclose(
        load(tmp_path / "out", "embedding", "a"), load(tmp_path / "whole", "embedding", "a"), atol=1e-4
    )


def test_an_own_network_is_redone_when_its_weights_change(tmp_path):
    vectors = []
    for scale, done in ((1, 6), (1, 0), (2, 6)):
        torch.save({"mix.weight": scale * torch.eye(32), "mix.bias": torch.zeros(32)}, tmp_path / "w.pt")
        weights = f"stages.embedding.network.weights={tmp_path}/w.pt"
        assert run(tones(tmp_path / "in"), tmp_path / "out", weights, recipe=OWN).done == done
        vectors.append(load(tmp_path / "out", "embedding", "ann/0"))
    assert vectors[0].max() > 1
    assert np.array_equal(vectors[2], 2 * vectors[0])


def test_the_raw_pair_and_labels_that_do_not_fit(tmp_path):
    settings = "stages.table.dat=true", "stages.table.dat_label=id"
    run(tones(tmp_path / "in"), out := tmp_path / "out", *settings, recipe=OWN)
    raw = np.fromfile(out / "embeddings/embeddings_train.dat", np.float32).reshape(-1, 32)
    assert np.array_equal(raw, np.load(out / "embeddings/train.npy"))
    labels = np.fromfile(out / "embeddings/embeddings_train_files.dat", "S100")
    assert labels.tolist() == [row["id"].encode() for row in rows(out) if row["split"] == "train"]
    write(tmp_path / "in/ann/é.wav")
    with pytest.raises(PreprocessError, match="ann/é does not fit"):
        run(tmp_path / "in", out, *settings, recipe=OWN)
    assert run(tmp_path / "in", out, recipe=OWN).reused == 7
