"""The manual's commands and snippets run, its links lead somewhere, and its tables agree with the code."""

import dataclasses
import re
import subprocess
import sys

import numpy as np
import pytest
import yaml
from scipy.spatial.distance import cdist

import preprocess.datasets
from preprocess import stages
from preprocess.corpus.format import formats
from preprocess.corpus.settings import CorpusSettings, SplitSettings
from preprocess.engine.settings import ExportSettings, KeepSettings, Settings, ShardSettings
from preprocess.launch.ray import Ray
from preprocess.launch.slurm import Slurm
from preprocess.stages.encoders.model import ModelStage
from preprocess.stages.signal.spectral import SpectralStage
from preprocess.store.format.rows import FAILED, LEFT_OUT
from tests.support import REPO, environment, only_in_ci, rows

pytestmark = pytest.mark.quick
DOCS = sorted(REPO.glob("docs/**/*.md"))
PAGES = [REPO / "README.md", REPO / "CHANGELOG.md", *DOCS]
BLOCK = re.compile(r"^```(bash|python)\n(.*?)^```", re.MULTILINE | re.DOTALL)
CODE = re.compile(r"```.*?```|`[^`]+`", re.DOTALL)
SETTING_IN_TABLE = re.compile(r"^\| `(\w+)` \| ?`?(.*?)`? ?\|", re.MULTILINE)
SETTING_IN_PROSE = re.compile(r"`(\w+)`\s\(`([^`]+)`\)")
STAGES = {
    name: cls
    for name in stages.__all__
    if dataclasses.is_dataclass(cls := getattr(stages, name)) and hasattr(cls, "resolve") and not name.endswith("Stage")
}
SECTIONS = {
    "Top level": Settings,
    "corpus": CorpusSettings,
    "split": SplitSettings,
    "keep": KeepSettings,
    "export": ExportSettings,
    "shard": ShardSettings,
    "launcher": Slurm,
    "launcher: ray": Ray,
}
DESCRIBED_ELSEWHERE = {
    "Top level": {"corpus", "split", "keep", "export", "shard", "launcher", "stages"},
    "launcher: ray": {"name"},
}
SHARED_SECTIONS = {"Model stages": ModelStage, "Fitted stages": stages.FittedStage, "STFT": SpectralStage}
HAS_SETTINGS_OF = {"Phones": "Pronunciations", "Transcript": "Transcribe"}


@pytest.mark.parametrize("page", [x for x in PAGES if BLOCK.search(x.read_text())], ids=lambda x: x.name)
def test_commands_and_snippets_run(tmp_path, page, speaker_models, wav2vec2, whisper, t5, mimi):
    """A page's blocks run in order in one folder, and its Python blocks in one interpreter."""
    if page.name != "guides.md":
        only_in_ci("the reference pages run many recipes and models")
    (tmp_path / "egs").symlink_to(REPO / "egs")
    steps = [
        code if kind == "python" else f"subprocess.run(['bash', '-euc', {code!r}], check=True)"
        for kind, code in BLOCK.findall(page.read_text())
    ]
    (tmp_path / "page.py").write_text("import subprocess\n" + "\n".join(steps))
    result = subprocess.run(
        [sys.executable, "page.py"], cwd=tmp_path, env=environment(), capture_output=True, text=True
    )
    assert result.returncode == 0, result.stderr
    if page.name == "guides.md":
        assert "rather selfish" in (tmp_path / "out/piper/metadata.csv").read_text()
        assert "rather selfish" in (tmp_path / "out/subtitles/episode1.srt").read_text()
        assert {x["speaker"] for x in rows(tmp_path / "out/fs2")} == {"episode1/speaker1", "episode2/speaker1"}
    if page.name == "python.md":
        losses = list(map(float, re.findall(r"loss (\S+)", result.stdout)))
        assert losses[-1] < losses[0] / 2
    if page.name == "recipes.md":
        table, ids = (
            np.load(tmp_path / "out/vectors/embeddings/train.npy"),
            [x["id"] for x in rows(tmp_path / "out/vectors") if x["split"] == "train"],
        )
        nearest = (cdist(table - table.mean(0), table - table.mean(0), "cosine") + 9 * np.eye(9)).argmin(1)
        assert re.findall(r"^(\S+)\t(\S+)\t", result.stdout, re.MULTILINE) == [
            (x, ids[n]) for x, n in zip(ids, nearest, strict=True)
        ]


def section(page, heading):
    return (REPO / "docs" / page).read_text().split(f"\n## {heading}\n")[1].split("\n## ")[0]


def settings_in(text):
    """Each key, with the default that is shown for it."""
    return dict(SETTING_IN_TABLE.findall(text) + SETTING_IN_PROSE.findall(text))


def defaults_of(cls):
    return {
        x.name: x.default_factory() if callable(x.default_factory) else x.default
        for x in dataclasses.fields(cls)
        if not x.name.startswith("_")
    }


def assert_agree(listed, defaults):
    assert listed.keys() == defaults.keys()
    for name, shown in listed.items():
        assert not shown or defaults[name] in (shown, yaml.safe_load(shown)), name


@pytest.mark.parametrize("heading", SECTIONS)
def test_settings_tables_equal_the_schema(heading):
    elsewhere = DESCRIBED_ELSEWHERE.get(heading, set())
    defaults = {name: x for name, x in defaults_of(SECTIONS[heading]).items() if name not in elsewhere}
    assert_agree(settings_in(section("settings.md", heading)), defaults)


@pytest.mark.parametrize("name", STAGES)
def test_stages_settings_equal_the_schema(name):
    """A stage has the settings of each shared section that names it, and its own section may override them."""
    defaults, listed = defaults_of(STAGES[name]), {}
    for heading, base in SHARED_SECTIONS.items():
        shared = section("stages.md", heading)
        assert (f"`{name}`" in shared) == issubclass(STAGES[name], base), heading
        if issubclass(STAGES[name], base):
            listed |= settings_in(shared)
    if name in HAS_SETTINGS_OF:
        borrowed = settings_in(section("stages.md", HAS_SETTINGS_OF[name]))
        listed |= {key: shown for key, shown in borrowed.items() if key in defaults}
    assert_agree(listed | settings_in(section("stages.md", name)), defaults)


def test_the_manual_is_short():
    pages = [REPO / "README.md", REPO / "CONTRIBUTING.md", *DOCS]
    assert sum(len(page.read_text().split()) for page in pages) <= 24_000


def test_every_recipe_format_reason_and_public_name_is_documented():
    def missing(pages, names):
        """A name counts only as code, since many are ordinary words too."""
        text = "\n".join((REPO / "docs" / page).read_text() for page in pages.split())
        return set(names) - set(re.findall(r"\w+", " ".join(CODE.findall(text))))

    source = "".join(path.read_text() for path in REPO.glob("preprocess/**/*.py"))
    reasons = {*re.findall(r'(?:Clip|Length)Error\(\s*"(\w+)"', source), *LEFT_OUT, *FAILED}
    assert reasons == LEFT_OUT | FAILED  # any other reason is taken for a stage's own choice
    assert not missing("troubleshooting.md", reasons)
    assert not missing("recipes.md", [path.stem for path in REPO.glob("recipes/*.yaml")])
    assert not missing("corpora.md", formats())
    assert not missing("python.md", preprocess.__all__ + preprocess.datasets.__all__)
    assert not missing("stages.md extending.md", stages.__all__)


@pytest.mark.parametrize("page", [*PAGES, REPO / "CONTRIBUTING.md", REPO / "egs/README.md"], ids=lambda x: x.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", x.lower()).replace(" ", "-") for x in headings], anchor


def test_the_pages_that_code_and_examples_name_exist():
    files = [x for folder in ("preprocess", "recipes", "conf", "egs") for x in (REPO / folder).rglob("*")]
    texts = [x.read_text() for x in files if x.suffix in (".py", ".yaml", ".sh", ".sbatch", ".html", ".js")]
    named = {REPO / page for text in texts for page in re.findall(r"docs/[\w/]+\.md", text)}
    assert named
    assert named <= set(DOCS)
