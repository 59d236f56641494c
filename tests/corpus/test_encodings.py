import re

import pytest

from preprocess.corpus.text import read_lines
from tests.corpus.support import problems, texts, warnings

SENTENCES = {
    "gbk": ["今天的天气非常好。", "我们一起去公园散步吧。"],
    "big5": ["今天的天氣非常好。", "我們一起去公園散步吧。"],
    "shift_jis": ["今日はとても良い天気ですね。", "公園へ散歩に行きましょう。"],
    "euc_jp": ["今日はとても良い天気ですね。", "公園へ散歩に行きましょう。"],
    "euc_kr": ["오늘은 날씨가 아주 좋습니다.", "공원에 산책하러 갑시다."],
    "cp1252": ["Le café est déjà fermé.", "Es gibt süße Äpfel für alle."],
    "utf-16": ["Сегодня хорошая погода.", "今天的天气非常好。"],
    "utf-32": ["Сегодня хорошая погода.", "今天的天气非常好。"],
}


@pytest.mark.parametrize("encoding", SENTENCES)
def test_listings_and_side_files_are_detected(listing, tree, caplog, encoding):
    first, second = SENTENCES[encoding]
    assert texts(listing("all.txt", f"a|{first}\nb|{second}\n".encode(encoding))) == [first, second]
    assert any("corpus.encoding" in x for x in warnings(caplog)) != encoding.startswith("utf")
    assert texts(tree("a.wav", {"a.txt": f"{first} {second}".encode(encoding)})) == [f"{first} {second}"]


def test_another_code_page_is_told_and_can_be_given(listing, caplog):
    path = listing("all.txt", "a|Сегодня хорошая погода.\n".encode("cp1251"))
    assert texts(path, encoding="cp1251") == ["Сегодня хорошая погода."]
    assert not warnings(caplog)
    texts(path)
    assert "corpus.encoding=cp1251" in warnings(caplog)[0]


def test_a_bad_byte_is_told_and_costs_its_row(listing, caplog):
    path = listing("all.csv", "path,text\na,déjà été\nb,".encode() + b"caf\xe9\n")
    texts(path)
    assert "all.csv is not UTF-8" in warnings(caplog)[0]
    assert texts(path, encoding="utf-8") == ["déjà été", None]
    assert re.search(r"line 3: .* not valid .*corpus\.encoding", problems(path, encoding="utf-8")[0][1])


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_the_first_accent_may_come_on_row_500_000(listing, encoding):
    path = listing("all.txt", ("a|Plain words.\n" * 499_999 + "b|Déjà vu.\n").encode(encoding))
    assert max(read_lines(path, None)) == (500_000, "b|Déjà vu.")
