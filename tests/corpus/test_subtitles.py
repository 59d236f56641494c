"""Subtitles as programs really write them."""

import pytest

from preprocess.corpus.side_files.cues import Cue, subtitles
from preprocess.corpus.side_files.spoken import spoken_cues

YOUTUBE = """WEBVTT
Kind: captions

00:00:00.500 --> 00:00:02.490 align:start position:0%
\x20
we<00:00:01.000><c> went</c><00:00:01.500><c> down</c>

00:00:02.490 --> 00:00:02.500 align:start position:0%
we went down
\x20

00:00:02.500 --> 00:00:04.490 align:start position:0%
we went down
the<00:00:03.000><c> old</c><00:00:03.500><c> road</c>
"""
WHISPERX = """1
00:00:00,500 --> 00:00:01,000
[SPEAKER_00]: <u>No,</u> no.

2
00:00:01,000 --> 00:00:01,200
[SPEAKER_00]: No, no.

3
00:00:01,200 --> 00:00:02,000
[SPEAKER_00]: No, <u>no.</u>

4
00:00:02,000 --> 00:00:03,000
[SPEAKER_01]: It ended in
1990
"""
NOTES = """WEBVTT

NOTE from 00:00.100 to 00:00.400 is noise

first
00:00.500 --> 00:01.000

second
01:00:01.000 --> 01:00:02.000
<v.loud Ann Lee>Tom &amp; <ruby>Jerry<rt>mouse</rt></ruby></v>
"""
STYLED = r"""[Script Info]
ScriptType: v4.00+

[Events]
Format: Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text
Dialogue: 0,0:00:05.00,0:00:06.00,Default,Bob,0,0,0,,{\k20}Come {\k30}in.
Dialogue: 0,0:00:01.00,0:00:02.00,Sign,,0,0,0,,Bakery
Dialogue: 0,0:00:01.00,0:00:03.00,Default,Ann,0,0,0,,{\blur3}Good\Nmorning,\hBob.
Dialogue: 1,0:00:01.00,0:00:03.00,Default,Ann,0,0,0,,{\i1}Good\Nmorning,\hBob.{a note}
Dialogue: 0,0:00:03.00,0:00:04.00,OP Romaji,,0,0,0,,la la la
Dialogue: 0,0:00:04.00,0:00:05.00,Default,,0,0,0,,{\pos(10,20)}Closed
Dialogue: 0,0:00:04.00,0:00:05.00,Default,,0,0,0,,{\p1}m 0 0 l 9 9
Comment: 0,0:00:07.00,0:00:08.00,Default,,0,0,0,,Check this
"""


def srt(*texts):
    return "".join(f"{n}\n00:00:0{n},000 --> 00:00:0{n + 1},000\n{text}\n\n" for n, text in enumerate(texts, 1))


CASES = {
    "youtube.vtt": (YOUTUBE, [(0.5, 2.5, "we went down", ""), (2.5, 4.49, "the old road", "")]),
    "whisperx.srt": (WHISPERX, [(0.5, 2, "No, no.", "SPEAKER_00"), (2, 3, "It ended in 1990", "SPEAKER_01")]),
    "notes.vtt": (NOTES, [(3601, 3602, "Tom & Jerry", "Ann Lee")]),
    "styled.ass": (STYLED, [(1, 3, "Good morning, Bob.", "Ann"), (5, 6, "Come in.", "Bob")]),
    "meeting.srt": (
        srt("Ann Lee: Hello.", "Bob: Note: it rains.", "Ann Lee: Yes."),
        [(1, 2, "Hello.", "Ann Lee"), (2, 3, "Note: it rains.", "Bob"), (3, 4, "Yes.", "Ann Lee")],
    ),
    "film.srt": (
        srt("{\\an8}No.", "{\\an8}No.", "*sighs*", "# La la #", "Subtitles by nobody", "Speaker 2: \u200eGo."),
        [(1, 2, "No.", ""), (2, 3, "No.", ""), (6, 7, "Go.", "Speaker 2")],
    ),
    "overfull.srt": (srt("Yes.", "word " * 60), [(1, 2, "Yes.", "")]),
}


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize("name", CASES)
def test_only_what_is_spoken_is_read_and_once(name, ending):
    content, expected = CASES[name]
    assert spoken_cues(subtitles(content.replace("\n", ending), name[-4:])) == [Cue(*x) for x in expected]
