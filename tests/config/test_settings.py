import pytest

from preprocess import PreprocessError
from preprocess.config.build import build_settings
from preprocess.config.compose import compose
from preprocess.config.overrides import parse
from tests.own_stages import add
from tests.support import NO_SSL, SAMPLE, load, run, stamps, tones

pytestmark = pytest.mark.quick


def settings(*overrides, folders=()):
    return build_settings(compose(parse(overrides)[0], folders))


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("stages.mel.nmels=3", "Did you mean stages.mel.n_mels"),
        ("+stages.mel.nmels=3", "Did you mean stages.mel.n_mels"),
        ("++stages.mel.nmels=3", "Did you mean stages.mel.n_mels"),
        ("+hop_lenght=3", "Did you mean hop_length"),
        ("corpus.pth=x", "Did you mean corpus.path"),
        ("stages.pich.fmax=800", "stages.pich is not in the recipe"),
        ("~stages.sls", "no stage sls"),
        ("stages.mel.n_mels=many", "must be a whole number"),
        ("stages.mel.n_mels=8.5", "must be a whole number"),
        ("stages.mel.n_mels=0", "above 0"),
        ("stages.mel.n_mels=700", "without an FFT bin"),
        ("stages.mel.n_mels=80,100", "Add -m"),
        ("stages.mel.preset=wavenet", "one of tacotron, hifigan, nemo"),
        ("stages.mel.win_length=2000", "n_fft=1024"),
        ("stages.mel.fmax=12000", "11025 or less"),
        ("stages.pitch.fmax=50", "below fmax"),
        ("stages.pitch.fmax=nan", "must be a number"),
        ("stages.pitch.frame_length=128", "use frame_length=678"),
        ("stages.audio.trim=maybe", "true or false"),
        ("stages.audio.peak=3", "at most 1"),
        ("stages.stats.features=[pich]", "needs pich"),
        ("stages.mel._target_=os.system", "must be a dataclass"),
        ("stages.mel._target_=nowhere.Mel", "cannot be imported"),
        ("sample_rate=0", "from 1000"),
        ("hop_length=-1", "1 or more"),
        ("hop_length=4096", "raise n_fft"),
        ("workers=some", "a whole number or auto"),
        ("workers=1000000000", "up to 1,024"),
        ("hop_length=1000000000", "at most 1,000,000"),
        ("shard.count=1000000000", "from 1 to 100,000"),
        pytest.param("split.seed=" + "9" * 400, "too large", id="400 digits"),
        ("timeout=${oc.env:NO_SUCH_VARIABLE,'nan'}", "must be a number"),
        ("device=gpu", "auto, cpu, cuda"),
        ("split.valid=0.99", "sum to at most 1"),
        ("max_failed=5", "from 0 to 1"),
        ("layout=zip", "Choose from"),
        ("layout.format=h5", "one of npy, pt"),
        ("action=go", "one of run, plan"),
        ("shard.index=3", "go together"),
        ("corpus.min_duration=700", "leave no clip"),
        ("corpus.format=xml", "The formats are"),
        ("corpus.path=/no/such/corpus", "does not exist"),
        ("+recipe=ttss", "Did you mean tts"),
        ("hop_length=${nothing}", "nothing"),
        ("launcher.partition=gpu", "Add launcher=ray or launcher=slurm"),
        ("corpus=x", "such as .path"),
        ("stages.mel=3", "stages.mel=3 must be"),
        ("fast", "Write key=value"),
    ],
)
def test_mistakes_are_refused_before_any_work(tmp_path, tiny, override, message):
    with pytest.raises(PreprocessError, match=message) as caught:
        run(SAMPLE, tmp_path / "out", tiny, override)
    assert caught.value.exit_status == 2
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "text",
    ["歌手 (live), take=2", "~/data", "1_000", "1e3", "a${oc.env:HOME}", r"a\${x}\\${y", "it's [#1]", "true", "???"],
)
def test_paths_are_taken_as_typed(text):
    found = settings("+recipe=tts", f"corpus.path={text}", f"output_dir={text}")
    assert (found.corpus.path, found.output_dir) == (text, text)


def test_numbers_and_truths_come_from_the_environment(monkeypatch):
    given = {"shard.index": "3", "shard.count": "4", "workers": "2", "timeout": "1e3", "corpus.limit": "null"}
    given |= {"stages.audio.trim": "True", "split.keep_own": "false", "keep.min.duration": "1.5", "language": "007"}
    for number, text in enumerate(given.values()):
        monkeypatch.setenv(f"GIVEN_{number}", text)
    found = settings("+recipe=tts", *(f"{key}=${{oc.env:GIVEN_{number}}}" for number, key in enumerate(given)))
    assert (found.shard.index, found.shard.count, found.workers, found.timeout) == (3, 4, 2, 1000.0)
    assert (found.corpus.limit, found.keep.min, found.language) == (None, {"duration": 1.5}, "007")
    assert found.stages["audio"].trim is True
    assert found.split.keep_own is False


def test_a_path_quoted_for_hydra_works_too():
    assert settings("corpus.path='/données/a,b'").corpus.path == "/données/a,b"


def test_the_default_directory_names_the_corpus_and_recipe():
    assert settings("+recipe=tts", "corpus.path=/data/LJSpeech-1.1/").output_dir == "sup_data/LJSpeech-1.1/tts"


def test_a_users_recipe_extends_a_built_in_one_of_the_same_name(tmp_path):
    (tmp_path / "tts.yaml").write_text(
        "defaults: [tts, _self_]\nlayout: packed\ncorpus: {speakers: [007, no]}\n"
        "stages:\n  ssl: null\n  mel: {floor: 1e-7, n_fft: '${hop_length}'}\n"
    )
    for found in (settings("+recipe=tts", folders=[tmp_path]), settings(f"+recipe={tmp_path}/tts.yaml")):
        assert (found.stages["ssl"], found.layout.name, found.corpus.speakers) == (None, "packed", ["007", "no"])
        assert (found.stages["mel"].floor, found.stages["mel"].n_fft, found.stages["mel"].fmax) == (1e-7, 256, 8000)
    assert settings(f"+recipe={tmp_path}/tts.yaml", "layout=native").layout.name == "native"


def test_dropping_a_stage_drops_what_only_it_fed(tmp_path):
    run(SAMPLE, tmp_path, NO_SSL, *add("loudest", "Loudest"), "~stages.mel", "~stages.pitch", "stages.energy=null")
    assert {path.partition("/")[0] for path in stamps(tmp_path)} == {
        "audio",
        "dataset.json",
        "manifest.jsonl",
        "rejected.jsonl",
        "speakers.json",
    }


def test_stages_run_in_the_order_that_their_inputs_need(tmp_path):
    run(SAMPLE, tmp_path, NO_SSL, *add("last", "AfterSpread"), *add("spread", "Spread"))
    assert load(tmp_path, "scaled", "cards/001").shape == load(tmp_path, "pitch", "cards/001").shape


def test_a_hydra_application_keeps_its_own_state(tmp_path):
    import hydra

    (tmp_path / "theirs.yaml").write_text("answer: 42")
    with hydra.initialize_config_dir(str(tmp_path), version_base="1.3"):
        assert settings("+recipe=tts").name == "tts"
        assert hydra.compose("theirs").answer == 42


def test_an_edit_to_a_recipe_or_its_base_shows_in_the_same_process(tmp_path):
    (tmp_path / "mine.yaml").write_text("defaults: [base]")
    for hop in (100, 200):
        (tmp_path / "base.yaml").write_text(f"defaults: [vocoder]\nhop_length: {hop}")
        for extra, rate in ((["sample_rate=8000"], 8000), ([], compose(parse(["+recipe=vocoder"])[0])["sample_rate"])):
            config = compose(parse([f"+recipe={tmp_path}/mine.yaml", *extra])[0])
            assert (config["hop_length"], config["sample_rate"]) == (hop, rate)


def test_a_directory_made_without_a_stage_is_its_own_recipe(tmp_path, out):
    run(tones(tmp_path / "in"), out, NO_SSL, "~stages.pitch")
    assert run(None, out, recipe=out / "dataset.json").reused == 6
