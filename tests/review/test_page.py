"""The page in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.review.support import Tab, chromium, served
from tests.review.texts import ARABIC, CHINESE, LONG, MARKUP
from tests.support import rejects, rows

pytestmark = pytest.mark.xdist_group("review")


def corrections(out):
    return [{x: row[x] for x in row.keys() - {"key", "clip", "joined"}} for row in rows(out, "corrections.jsonl")]


def test_text_stays_text_and_fits_and_nothing_else_is_fetched(made):
    with served(made) as address, chromium() as browser:
        tab = Tab(browser, address).wait_for_checks()
        for name, text in {"arabic": ARABIC, "chinese": CHINESE, "long": LONG, "markup": MARKUP}.items():
            tab.find(name)
            expect(tab["#text"]).to_have_value(text)
            assert tab["#text"].evaluate("x => x.matches(':dir(rtl)')") == (name == "arabic")
            assert tab["#text"].evaluate("x => x.scrollHeight <= x.clientHeight")
            expect(tab["#sound"]).to_be_in_viewport(ratio=1)
            for box in ("html", "#clip"):
                assert tab[box].evaluate("x => x.scrollWidth <= x.clientWidth")
        assert tab["#heard mark"].all_inner_texts() == ["b", "more", "b"]
        tab.press("Alt+v")
        expect(tab["#speaker-list [aria-current] b"]).to_have_text(MARKUP)
        assert tab.hears() == pytest.approx(3)
        assert (tab["script"].count(), tab["img"].count(), tab.page.title()) == (1, 1, "Review made")
        assert not [x for x in tab.requests if not x.startswith((address, "blob:", "data:"))]
        assert not tab.errors


@pytest.mark.long
def test_two_tabs_and_a_server_that_is_gone(made):
    with chromium() as browser:
        with served(made) as address:
            ours, theirs, idle = (Tab(browser, address).wait_for_checks() for _ in range(3))
            for tab in (ours, theirs, idle):
                tab.find("wrong")
                tab.press("End")
            ours.page.route("**/api/state?", lambda _: None)  # it has not yet heard of the other's edit
            ours.page.wait_for_event("request", lambda request: "api/state" in request.url)
            theirs.type(" Theirs.")
            theirs.saved()
            expect(idle["#text"]).to_have_value("The cat sat down. Theirs.")
            expect(idle["#notice"]).to_contain_text("changed in another tab")
            ours.page.keyboard.insert_text(" Ours.")
            expect(ours["#notice"]).to_contain_text("not saved. Your text was: The cat sat down. Ours.")
            expect(ours["#saved"]).to_have_text("Not saved")
            expect(ours["#text"]).to_have_value("The cat sat down. Theirs.")
            assert corrections(made)[-1]["text"] == "The cat sat down. Theirs."
            ours.press("Alt+i")
            expect(idle["#text"]).to_have_value("The cat sat down. Ours.")
        ours.type(" Lost?")
        expect(ours["#gone"]).to_be_visible()
        ours.press("Enter")
        expect(ours["#saved"]).to_have_text("Not saved")
        expect(ours["#text"]).to_have_value("The cat sat down. Ours. Lost?")
        assert corrections(made)[-1]["text"] == "The cat sat down. Ours."
        assert not ours.errors


@pytest.mark.long
def test_dragging_splitting_joining_keeping_and_applying(made):
    with served(made) as address, chromium() as browser:
        tab = Tab(browser, address).wait_for_checks()
        tab.find("wrong")  # from 3.75 to 6.75 s, and shown from 1.75 to 8.75 s
        box, mouse = tab["#sound"].bounding_box(), tab.page.mouse

        def at(second):
            return box["x"] + box["width"] * (second - 1.75) / 7, box["y"] + 30

        mouse.move(*at(6.75))
        mouse.down()
        mouse.move(*at(6.25))
        mouse.up()
        tab.saved()
        assert corrections(made)[-1]["end"] == pytest.approx(6.25, abs=0.02)

        mouse.click(*at(5))
        tab.press("Home", *["ArrowRight"] * 7, "Alt+x")
        expect(tab["#after"]).to_contain_text("sat down.")
        expect(tab["#text"]).to_have_value("The cat")
        assert tab.hears() == pytest.approx(1.25, abs=0.02)
        tab.press("Alt+m")
        expect(tab["#text"]).to_have_value("The cat sat down.")
        tab.press("Alt+u")
        expect(tab["#text"]).to_have_value("The cat")
        tab.press("Alt+u")
        expect(tab["#text"]).to_have_value("The cat sat down.")
        tab.press("Alt+y")
        expect(tab["#text"]).to_have_value("The cat")

        tab.press("Control+a", "Delete", "Enter")
        expect(tab["#notice"]).to_contain_text("cannot be empty")
        expect(tab["#text"]).to_have_value("The cat")

        tab.press("Alt+/", "Tab", "r", "e", "j", "Enter")
        expect(tab["#place"]).to_have_text("No clips")
        tab.find("filtered")
        expect(tab["#reasons"]).to_contain_text("keep.min.heard_confidence")
        tab.press("Alt+d", "Alt+f", "Tab")
        assert (tab.hears(), tab["#player"].evaluate("x => x.playbackRate")) == (pytest.approx(3), 1.25)
        expect(tab["#clip-state"]).to_have_text("saved, to apply")
        tab.press("Alt+a", "Enter", "Escape")
        expect(tab["#clip-state"]).to_have_text("✓ applied")
        expect(tab["#pending"]).to_have_text("nothing to apply")
        expect(tab["#output"]).to_contain_text("Ready")
        assert not tab.errors
    assert sorted(rejects(made)) == ["absent", "broken"]
    assert {"The cat", "sat down.", "Hardly heard."} < {row["text"] for row in rows(made)}


def test_the_page_says_what_an_edit_has_led_to(made):
    with served(made) as address, chromium() as browser:
        tab = Tab(browser, address).wait_for_checks()
        tab["[name=show]"].select_option("all")
        tab.find("filtered")
        tab.type("Mended. ")
        expect(tab["#reviewed"]).to_contain_text("but 1 of those rejected")
        expect(tab["#keys [data-command=drop]"]).to_contain_text("Keep")
        tab.press("Alt+d")
        expect(tab["#keys [data-command=drop]"]).to_contain_text("Drop")
        expect(tab["#reviewed"]).not_to_contain_text("rejected")

        tab.press("Alt+s")
        tab.type("An")  # a new name, and no part of ann
        tab.press("Enter")
        expect(tab["#clip-speaker"]).to_have_text("An")

        tab.find("arabic")
        tab.press("Alt+d")
        tab.find("wrong")
        tab.press("Alt+m")
        expect(tab["#notice"]).to_contain_text(
            "of ann now holds speech of ليلى. Speech that you had dropped is now back"
        )
        tab.press("Alt+u")
        expect(tab["#notice"]).to_be_hidden()
        expect(tab["#list [data-id=arabic]"]).to_be_visible()
        assert not tab.errors
