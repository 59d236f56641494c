from collections import defaultdict

import librosa
import numpy as np
import parselmouth
import pytest
import yaml

from benchmarks import pitch as benchmark
from preprocess import PreprocessError, load_audio
from preprocess.store.directory import Directory
from tests.support import NO_SSL, REPO, SAMPLE, load, redone, rows, run, stamps, tone, write

pytestmark = pytest.mark.quick


@pytest.mark.parametrize("fmax", [500, 1100, 2093.004522404789])
@pytest.mark.slow
def test_without_the_gate_the_pitch_is_librosas(tmp_path, fmax):
    run(SAMPLE / "cards", tmp_path, NO_SSL, "stages.pitch.gate=false", f"stages.pitch.fmax={fmax}")
    y = load_audio(SAMPLE / "cards/005.flac", sample_rate=22050)
    f0, voiced, _ = librosa.pyin(y, fmin=librosa.note_to_hz("C2"), fmax=fmax, frame_length=1024, fill_na=0.0)
    np.testing.assert_array_equal(load(tmp_path, "pitch", "005"), f0.astype(np.float32), strict=True)
    np.testing.assert_array_equal(load(tmp_path, "voiced", "005"), voiced, strict=True)


@pytest.mark.parametrize("method", ["pyin", "swiftf0", "dio", "harvest"])
@pytest.mark.parametrize("preset", ["tacotron", "hifigan"])
def test_a_tone_reads_true_and_a_step_lands_on_the_mels_frame(tmp_path, method, preset):
    phase = 2 * np.pi * np.cumsum(np.repeat([220, 262], 44100)) / 44100
    write(
        tmp_path / "in/step.wav", sum(0.3 * np.sin(k * phase) / k for k in range(1, 20)), 44100
    )  # Harvest needs overtones
    grid = "sample_rate=44100", "hop_length=512", "stages.mel.n_fft=2048", f"stages.mel.preset={preset}"
    run(tmp_path / "in", tmp_path / "out", NO_SSL, *grid, f"stages.pitch.method={method}")
    pitch, mel = (load(tmp_path / "out", name, "step") for name in ("pitch", "mel"))
    assert np.median(pitch[5:80]) == pytest.approx(220, rel=0.005)
    in_mel = 40 + np.argmax((mel[mel[:, 130].argmax()] > mel[mel[:, 40].argmax()])[40:])
    assert abs(40 + np.argmax(pitch[40:] > 240) - in_mel) <= 1
    assert abs(in_mel - 44100 / 512) <= 1


def test_interpolated_and_log_pitch_bridge_the_gaps(tmp_path):
    write(tmp_path / "in/gap.wav", np.concatenate([tone(200), np.zeros(8000), tone(300)]))
    write(tmp_path / "in/silent.wav", np.zeros(8000))
    run(tmp_path / "in", out := tmp_path / "out", NO_SSL, "stages.pitch.interpolated=true", "stages.pitch.log=true")
    raw, filled, log = (load(out, name, "gap") for name in ("pitch", "pitch_interpolated", "log_pitch"))
    assert (raw == 0).sum() > 20
    assert np.array_equal(filled[raw > 0], raw[raw > 0])
    assert filled[58] == pytest.approx(250, abs=10)
    np.testing.assert_allclose(log, np.log(filled), rtol=1e-6)
    assert not load(out, "log_pitch", "silent").any()


def test_a_second_pitch_stage_has_its_own_names_and_redoes_nothing_of_the_first(tmp_path, out):
    write(tmp_path / "in/high.wav", tone(1400))
    run(tmp_path / "in", out, NO_SSL)
    before = stamps(out)
    settings = "_target_=preprocess.stages.Pitch output=f0 fmax=1800 probability=true interpolated=true log=true"
    run(tmp_path / "in", out, NO_SSL, *(f"+stages.wide.{x}" for x in settings.split()))
    assert redone(out, before) == {"f0", "f0_voiced", "f0_voiced_probability", "f0_interpolated", "f0_log"}
    assert np.median(load(out, "f0", "high")) == pytest.approx(1400, rel=0.01)
    assert np.median(load(out, "f0_log", "high")) == pytest.approx(np.log(1400), abs=0.01)
    assert np.array_equal(load(out, "f0_voiced", "high"), load(out, "f0", "high") > 0)
    assert load(out, "pitch", "high").max() <= 1100


TRACKERS = {"swiftf0": ["stages.pitch.method=swiftf0"], "pyin": []}


def pitch_of(corpus, out, *overrides):
    run(corpus, out, NO_SSL, "~stages.audio", *overrides)
    return {path.stem: np.load(path) for path in (out / "pitch").rglob("*.npy")}


def test_each_speakers_median_is_praats(data, out):
    run(data / "vctk", out, NO_SSL)
    ours, praats = defaultdict(list), defaultdict(list)
    for row in rows(out):
        ours[row["speaker"]].extend(load(out, "pitch", row["id"]))
        praats[row["speaker"]].extend(parselmouth.Sound(row["source"]).to_pitch().selected_array["frequency"])
    assert len(ours) == 3
    for speaker in ours:
        median, expected = (np.median(np.extract(x[speaker], x[speaker])) for x in (ours, praats))
        assert median == pytest.approx(expected, rel=0.03), speaker


@pytest.mark.parametrize(
    ("recipe", "voice", "speed", "most"),
    [
        ("tts", "speech", 1, 0.07),
        ("tts", "speech", 0.4, 0.07),  # near 77 Hz
        ("tts", "singing", 4, 0.1),  # near 590 Hz
        ("svc", "singing", 1, 0.04),
        ("svc", "singing", 4, 0.1),
        ("world", "speech", 1, 0.07),
    ],
)
def test_a_recipes_share_of_wrong_frames_from_low_voices_to_high(data, tmp_path, out, recipe, voice, speed, most):
    path, times, hertz = benchmark.references(data)[voice]
    write(tmp_path / "in/a.wav", load_audio(path, sample_rate=round(24000 / speed)), 24000, subtype="FLOAT")
    no_models = {"tts": [NO_SSL], "svc": ["~stages.whisper", "~stages.content"], "world": []}
    run(tmp_path / "in", out, *no_models[recipe], recipe=recipe)
    pitch, rate = load(out, "pitch", "a"), Directory(out).features["pitch"].rate
    true = benchmark.nearest(np.arange(len(pitch)) / rate, times / speed, hertz * speed)
    assert np.mean(np.abs(pitch - true) > 0.2 * true) <= most


def test_the_pitch_stage_of_fastspeech2_holds_a_high_voice(tmp_path, out):
    stage = yaml.safe_load((REPO / "recipes/fastspeech2.yaml").read_text())["stages"]["pitch"]
    settings = [f"stages.pitch.{name}={value}" for name, value in stage.items()]
    run(write(tmp_path / "high.wav", tone(800, 1)), out, *settings, recipe="vocoder")
    assert np.median(load(out, "pitch", "high")) == pytest.approx(800, rel=0.01)


def test_the_trackers_against_a_laryngograph_and_musicians_labels(data, tmp_path):
    clean = benchmark.frame_errors(data, tmp_path / "clean", ["Praat", "SwiftF0", "pYIN", "pYIN, ungated"], None)
    assert min(clean["SwiftF0"].pooled, clean["pYIN"].pooled) <= clean["Praat"].pooled + 0.3
    assert clean["pYIN"].pooled < 0.6 * clean["pYIN, ungated"].pooled
    assert max(clean["SwiftF0"].mean_shift, clean["pYIN"].mean_shift) < 3
    noisy = benchmark.frame_errors(data, tmp_path / "noisy", ["Praat", "SwiftF0"], 0)
    assert noisy["SwiftF0"].pooled <= noisy["Praat"].pooled / 2


@pytest.mark.parametrize(("rate", "hop", "center"), [(22050, 256, True), (24000, 120, True), (44100, 1024, False)])
def test_swiftf0_follows_a_vibrato_with_no_shift_in_time(tmp_path, out, rate, hop, center):
    def hertz(seconds):
        return 200 * 2 ** (0.3 * np.sin(2 * np.pi * 3 * seconds))

    phase = 2 * np.pi * np.cumsum(hertz(np.arange(96000) / 48000)) / 48000
    write(tmp_path / "in/a.wav", sum(0.2 * np.sin(k * phase) / k for k in range(1, 10)), 48000)
    grid = f"sample_rate={rate}", f"hop_length={hop}", f"stages.mel.center={center}", "stages.pitch.probability=true"
    pitch = pitch_of(tmp_path / "in", out, *TRACKERS["swiftf0"], *grid)["a"]
    times = (np.arange(len(pitch)) + (0 if center else 0.5)) * hop / rate
    cents = {ms: 1200 * np.abs(np.log2((pitch / hertz(times + ms / 1000))[10:-10])).mean() for ms in range(-8, 9)}
    assert min(cents, key=cents.get) == 0
    assert cents[0] < 6
    assert np.array_equal(load(out, "voiced_probability", "a") >= 0.5, pitch > 0)


@pytest.mark.parametrize("tracker", TRACKERS)
@pytest.mark.parametrize("padding", ["null", "5"])
def test_neither_an_offset_nor_the_level_changes_the_voicing(tmp_path, out, tracker, padding):
    speech = load_audio(SAMPLE / "austen/0880.flac")
    for name, samples in {
        "plain": speech,
        "raised": speech + 0.1,
        "lowered": speech - 0.4,
        "quiet": speech / 128,
    }.items():
        write(tmp_path / f"in/{name}.wav", samples, 16000, subtype="FLOAT")
    run(tmp_path / "in", out, NO_SSL, *TRACKERS[tracker], f"stages.audio.pad_seconds={padding}")
    voiced = load(out, "voiced", "plain")
    assert 0.25 < voiced.mean() < 0.9
    for name in ("raised", "lowered", "quiet"):
        assert np.array_equal(load(out, "voiced", name), voiced), name


@pytest.mark.parametrize("tracker", TRACKERS)
def test_noise_and_silence_are_unvoiced_and_the_shortest_clip_has_its_frames(tmp_path, out, tracker):
    write(tmp_path / "in/hiss.wav", np.random.default_rng(0).normal(0, 0.1, 66150))
    write(tmp_path / "in/silence.wav", np.zeros(9000))
    write(tmp_path / "in/offset.wav", np.full(9000, 0.3))
    write(tmp_path / "in/short.wav", tone()[:520])
    found = pitch_of(tmp_path / "in", out, *TRACKERS[tracker])
    assert [found[name].any() for name in ("hiss", "silence", "offset")] == [False] * 3
    assert found["short"].shape == (3,)


def test_the_gate_keeps_a_soft_note_and_drops_hum_of_its_level(tmp_path, out):
    write(tmp_path / "in/a.wav", np.concatenate([tone(300, 1), tone(300, 1, level=0.005), tone(100, 1, level=0.005)]))
    plain, gated = (pitch_of(tmp_path / "in", out, f"stages.pitch.gate={x}")["a"] for x in (False, True))
    assert np.median(plain[180:250]) == pytest.approx(100, rel=0.01)
    assert not gated[180:250].any()
    assert np.array_equal(gated[95:165], plain[95:165])
    assert gated[95:165].all()


def test_a_range_that_swiftf0_cannot_hear_is_refused(tmp_path):
    with pytest.raises(PreprocessError, match=r"swiftf0 hears 47 to 2094 Hz.*method=pyin"):
        run(SAMPLE, tmp_path, NO_SSL, *TRACKERS["swiftf0"], "stages.pitch.fmin=2500", "stages.pitch.fmax=4000")


@pytest.mark.parametrize("clips", ["librispeech/*/19/*/*.flac", "librispeech/*/1737/*/*.flac", "fsdd/**/*_jackson_*"])
def test_neither_a_formant_nor_mains_hum_leads_the_default_track(data, tmp_path, out, clips):
    (tmp_path / "list.txt").write_text("\n".join(map(str, data.glob(clips))))
    second = "stages.net._target_=preprocess.stages.Pitch", "stages.net.method=swiftf0", "stages.net.output=net"
    run(tmp_path / "list.txt", out, NO_SSL, *second)
    tracks = (np.concatenate([np.load(x) for x in (out / name).rglob("*.npy")]) for name in ("pitch", "net"))
    ours, reference = (track[track > 0] for track in tracks)
    assert ours.mean() == pytest.approx(reference.mean(), rel=0.1)
    assert ours.std() == pytest.approx(reference.std(), rel=0.3)


def test_a_silent_clip_with_a_text_is_rejected(tmp_path, out):
    for name, samples in ("sound", tone()), ("silence", np.zeros(11025, np.float32)):
        write(tmp_path / f"in/{name}.wav", samples).with_suffix(".txt").write_text("Hello.")
    assert run(tmp_path / "in", out, NO_SSL, "max_failed=0.5").reasons == {"silent": 1}
