import re

import pytest

from preprocess.corpus.files.text import read_lines
from tests.corpus.support import problems, texts, warnings

pytestmark = pytest.mark.quick
SENTENCES = {
    "gbk": ["今天的天气非常好。", "我们一起去公园散步吧。"],
    "big5": ["今天的天氣非常好。", "我們一起去公園散步吧。"],
    "shift_jis": ["今日はとても良い天気ですね。", "公園へ散歩に行きましょう。"],
    "euc_jp": ["今日はとても良い天気ですね。", "公園へ散歩に行きましょう。"],
    "euc_kr": ["오늘은 날씨가 아주 좋습니다.", "공원에 산책하러 갑시다."],
    "cp1252": ["Le café est déjà fermé.", "Es gibt süße Äpfel für alle."],
    "cp1251": ["Съешь же ещё этих мягких булок.", "Сегодня хорошая погода."],
    "koi8-r": ["Съешь же ещё этих мягких булок.", "Сегодня хорошая погода."],
    "cp1250": ["Zażółć gęślą jaźń.", "Dzień dobry, jak się masz?"],
    "cp1253": ["Καλημέρα, τι κάνετε σήμερα;", "Σήμερα έχει καλό καιρό."],
    "cp1254": ["Bugün hava çok güzel, değil mi?", "Teşekkür ederim."],
    "utf-16": ["Сегодня хорошая погода.", "今天的天气非常好。"],
    "utf-32": ["Сегодня хорошая погода.", "今天的天气非常好。"],
}


@pytest.mark.parametrize("encoding", SENTENCES)
def test_listings_and_side_files_are_detected(listing, tree, caplog, encoding):
    first, second = SENTENCES[encoding]
    assert texts(listing("all.txt", f"a|{first}\nb|{second}\n".encode(encoding))) == [first, second]
    assert texts(tree("a.wav", {"a.txt": f"{first} {second}".encode(encoding)})) == [f"{first} {second}"]
    assert not warnings(caplog)


@pytest.mark.parametrize(
    "text",
    [
        "It\u2019s a fine day.",
        "Città più bella.",
        "Il treno è in ritardo.",
        "Déjà vu.",
        "Grüß Gott!",
        "It costs 5 €.",
        "Sí.",
    ],
)
def test_a_short_western_transcript_is_read(tree, text):
    assert texts(tree("a.wav", {"a.txt": text.encode("cp1252")})) == [text]


@pytest.mark.parametrize("text", ["é", "Да", "Ã©", "a +AOk- b", "~{ab~} x", "GIF89a é", "# coding: latin-1 é"])
def test_valid_utf_8_is_read_as_that(tree, text):
    assert texts(tree("a.wav", {"a.txt": text})) == [text]


def test_the_encoding_is_said_and_can_be_given(tree, caplog):
    caplog.set_level("INFO")
    corpus = tree("a.wav", {"a.txt": "Сегодня хорошая погода.".encode("cp1251")})
    texts(corpus)
    assert "a.txt is read as cp1251." in caplog.text
    assert texts(tree("a.wav", {"a.txt": "Déjà vu.".encode("cp850")}), encoding="cp850") == ["Déjà vu."]


def test_a_bad_byte_costs_its_row(listing):
    path = listing("all.csv", "path,text\na,déjà été\nb,".encode() + b"caf\xe9\n")
    assert texts(path) == ["déjà été", None]
    assert re.search(r"line 3: .* not valid .*corpus\.encoding", problems(path)[0][1])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_on_row_500_000(listing, encoding):
    path = listing("all.txt", ("a|Plain words.\n" * 499_999 + "b|Déjà vu.\n").encode(encoding))
    assert max(read_lines(path, None)) == (500_000, "b|Déjà vu.")
