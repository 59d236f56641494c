"""A review server in a process of its own, and a person at its page who has only the keyboard."""

import contextlib
import shutil
import subprocess

from playwright.sync_api import expect, sync_playwright

from tests.support import command, environment, need

OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
expect.set_options(timeout=60_000)  # nothing here is timed


@contextlib.contextmanager
def served(out):
    """The page's address. The server is killed at the end, with no chance to tidy up."""
    arguments = command("action=review", f"output_dir={out}")
    with subprocess.Popen(arguments, env=environment(), stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[1]
        finally:
            server.kill()


@contextlib.contextmanager
def chromium():
    need(path := shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


class Tab:
    def __init__(self, browser, address, width=1280, height=720, **options):
        self.page = browser.new_page(viewport={"width": width, "height": height}, **options)
        self.errors, self.requests = [], []
        self.page.on("pageerror", lambda error: self.errors.append(error))
        self.page.on("request", lambda request: self.requests.append(request.url))
        self.page.goto(address)
        expect(self["#reviewed"]).to_contain_text("reviewed")

    def __getitem__(self, selector):
        return self.page.locator(selector)

    def wait_for_checks(self):
        expect(self["#reviewed"]).not_to_contain_text("checks")
        self.settle()
        return self

    def settle(self):
        """Until all that the keys have asked for is done."""
        self.page.evaluate("import('./work.js').then(work => work.inTurn(() => {}))")

    def press(self, *keys):
        for key in keys:
            self.page.keyboard.press(key)

    def type(self, text):
        self.page.keyboard.type(text)

    def find(self, clip_id):
        self.press("Alt+/", "Control+a")
        self.type(clip_id)
        self.press("Enter")
        expect(self["#clip-id"]).to_have_text(clip_id)
        expect(self["[name=search]"]).not_to_be_focused()
        expect(self["#wave"]).to_be_visible()

    def saved(self):
        expect(self["#saved"]).to_have_text("✓ Saved")
        self.settle()

    def hears(self):
        """The length in seconds of what is being played, once it has begun."""
        playing = "player => !player.paused && player.currentTime > 0 && player.duration"
        return self.page.wait_for_function(playing, arg=self["#player"].element_handle()).json_value()
