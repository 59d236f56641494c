"""Draw docs/report.png: the top of the report on the bundled sample, with a duplicate and a clipped clip planted in it.

python -m scripts.report_picture    # needs Chromium
"""

import shutil
import tempfile
from pathlib import Path

import soundfile
from playwright.sync_api import sync_playwright

from preprocess import load_audio, run
from preprocess.util import resources

PICTURE = Path(__file__).resolve().parent.parent / "docs/report.png"

with tempfile.TemporaryDirectory() as work, sync_playwright() as playwright:
    shutil.copytree(resources.SAMPLE, corpus := Path(work, "in"))
    for suffix in (".flac", ".txt"):
        shutil.copy(corpus / f"austen/0920{suffix}", corpus / f"austen/0920_take2{suffix}")
    soundfile.write(corpus / "cards/005.flac", (8 * load_audio(corpus / "cards/005.flac")).clip(-1, 1), 16000)
    run("tts", corpus, out := Path(work, "tts"), ["~stages.ssl"], quiet=True)
    run(output_dir=out, overrides=["action=report"], quiet=True)
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    page = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=offline).new_page()
    page.set_viewport_size({"width": 1100, "height": 990})
    page.set_content((out / "report.html").read_text().replace(work, "/data/out"))
    page.wait_for_timeout(1000)  # until the players know their lengths
    page.screenshot(path=PICTURE)
