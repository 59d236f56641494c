import os
import shutil
import site
import subprocess
import sys

import pytest

from tests.support import NO_SSL, REPO, SAMPLE, need, rows


@pytest.mark.parametrize("way", ["wheel", "git"])
@pytest.mark.long
def test_an_installed_copy_runs_the_recipe_from_another_folder(tmp_path, way):
    """The dependencies are this environment's; the package comes from the install alone."""
    source = shutil.copytree(
        REPO, tmp_path / "source", ignore=shutil.ignore_patterns(".*", "sup_data", "out", "__pycache__")
    )
    if way == "wheel":
        subprocess.run([sys.executable, "-m", "build", "--no-isolation", source], check=True, capture_output=True)
        (what,) = source.glob("dist/*.whl")
    else:
        need(shutil.which("git"), "git")
        git = ["git", "-C", source, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for step in (["init"], ["add", "."], ["commit", "-m", "All"]):
            subprocess.run(git + step, check=True, capture_output=True)
        what = f"git+{source.as_uri()}"
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--no-index", "--no-build-isolation"]
    subprocess.run([*pip, "--target", tmp_path / "site", what], check=True, capture_output=True)
    shutil.rmtree(source)
    path = os.pathsep.join([str(tmp_path / "site"), *site.getsitepackages()])
    arguments = [sys.executable, "-S", "-m", "preprocess", "+recipe=tts", NO_SSL, "~stages.pitch"]
    subprocess.run(arguments, cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, check=True)
    made = rows(tmp_path / "sup_data/sample/tts")
    assert len(made) == 10
    assert made[0]["source"].startswith(str(tmp_path / "site"))
    assert (tmp_path / "site/preprocess/_data/egs/sample/LICENSE").exists()
    assert (tmp_path / "site/preprocess/models/encoders/speaker_constants.json").exists()
    assert (tmp_path / "site/preprocess/review/page/main.js").exists()


def test_the_sample_is_under_a_megabyte():
    assert sum(path.stat().st_size for path in SAMPLE.rglob("*.*")) < 1_000_000
