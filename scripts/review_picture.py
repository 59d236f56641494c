"""Draw docs/review.png: the review page on the bundled sample, joined into one recording with its text and curated.

python -m scripts.review_picture    # needs Chromium
"""

import tempfile
from pathlib import Path

import numpy as np

from preprocess import load_audio
from tests.review.support import Tab, chromium, served
from tests.support import REPO, SAMPLE, run, write

with tempfile.TemporaryDirectory() as work:
    clips = sorted(SAMPLE.glob("*/*.flac"))
    reading = write(Path(work, "in/reading.flac"), np.concatenate([load_audio(x) for x in clips]), 16000)
    reading.with_suffix(".txt").write_text(" ".join(x.with_suffix(".txt").read_text().strip() for x in clips))
    settings = (
        "stages.transcribe.model=openai/whisper-tiny",
        "stages.cut.max_seconds=8",
        "keep.min.dnsmos=null",
        "keep.min.dnsmos_background=null",
    )
    run(reading.parent, out := Path(work, "sample"), *settings, recipe="curate")
    with served(out) as address, chromium() as browser:
        tab = Tab(browser, address, 1180, 640).wait_for_checks()
        tab.press("Enter")
        tab.hears()
        tab.page.wait_for_timeout(1500)  # until the cursor is well into the clip
        tab.page.screenshot(path=REPO / "docs/review.png")
