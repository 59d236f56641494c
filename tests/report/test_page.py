import os
import shutil

import numpy as np
import pytest

from preprocess import load_audio
from tests.support import NO_SSL, SAMPLE, need, run, write

MARKUP = '<script>document.title="x"</script><img src="x.png"> &amp; {{ 7 * 7 }} </p>'


@pytest.mark.parametrize("width", [1280, 380])
def test_the_page_in_a_browser(tmp_path, width):
    need(browser := shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium on PATH")
    from playwright.sync_api import sync_playwright

    shutil.copytree(SAMPLE, corpus := tmp_path / "in")
    loud = np.clip(20 * load_audio(SAMPLE / "cards/005.flac"), -1, 1)
    write(corpus / '<b onclick="x">' / "loud.wav", loud, 16000).with_suffix(".txt").write_text(MARKUP)
    (corpus / "<i>.wav").write_text("no audio")
    run(corpus, out := tmp_path / "out", NO_SSL, "max_failed=0.5")
    shutil.rmtree(corpus)
    run(None, out, "action=report", recipe=None)
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
        page = playwright.chromium.launch(executable_path=browser, args=quiet).new_page(
            viewport={"width": width, "height": 900}
        )
        complaints, requests = [], []
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto((out / "report.html").as_uri())
        page.click("summary")
        played = page.evaluate(
            "async () => { const a = document.querySelector('audio'); await a.play();"
            " while (a.currentTime < 0.1) await new Promise(r => setTimeout(r, 20)); return a.duration }"
        )
        assert played > 1
        assert (complaints, [x for x in requests if not x.startswith("data:")]) == ([], [page.url])
        assert MARKUP in page.locator(".text").all_inner_texts()
        assert page.locator("script, [onclick]").count() == 0
        assert page.evaluate("[...document.images].every(x => x.naturalHeight == 80)")
        assert page.locator(".mel path").count() == page.locator("audio").count() > 6
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert page.locator("h2").first.inner_text() == "Findings"


@pytest.mark.parametrize("recipe", ["slice", "amphion_vocoder", "nemo_fastpitch"])
def test_other_recipes_have_a_report_and_verify(tmp_path, recipe):
    run(SAMPLE, tmp_path, recipe=recipe)
    assert run(None, tmp_path, "action=verify", recipe=None).finished
    assert "speaker_outlier: not checked" in "\n".join(run(None, tmp_path, "action=report", recipe=None).details)
    assert os.path.getsize(tmp_path / "report.html") > 50_000
