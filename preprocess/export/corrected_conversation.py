"""A whole recording's turns and words, with the names and texts that a person has corrected."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from preprocess.corpus.side_files.own_file import composed
from preprocess.curation.speech import steps
from preprocess.curation.words.conversation import Conversation, Speaker
from preprocess.curation.words.word import NOBODY, Word

_SLIVER = steps(0.25)  # of a turn, that a moved edge leaves beside its clip


def corrected(conversation: Conversation, corrections: dict[str, Any]) -> Conversation:
    """``corrections`` are as the recording's row of ``uncut.jsonl`` has them."""

    def renamed(name: str) -> str:
        return str(corrections["speakers"].get(composed(name), name))

    numbers: dict[Speaker, int] = {}
    merged = {NOBODY: NOBODY}
    for number, speaker in conversation.speakers.items():
        merged[number] = numbers.setdefault(speaker._replace(name=renamed(speaker.name)), number)
    speakers = {number: speaker for speaker, number in numbers.items()}
    turns = [[start, stop, merged[number]] for start, stop, number in conversation.turns]
    words = [replace(x, speaker=merged[x.speaker], name=renamed(x.name)) for x in conversation.words or ()]
    result = Conversation(speakers, turns, words or None)
    for segment in corrections["segments"]:
        _correct(result, segment)
    return result


def _correct(conversation: Conversation, segment: dict[str, Any]) -> None:
    """What others say at the same time stays theirs."""
    start, stop = steps(segment["start"]), steps(segment["end"])
    on_channel = [n for n, speaker in conversation.speakers.items() if speaker.channel in (None, segment["channel"])]
    spoken = dict.fromkeys(on_channel, 0)
    for first, last, number in (x for x in conversation.turns if x[2] in spoken):
        spoken[number] += max(min(last, stop) - max(first, start), 0)
    if not spoken:
        return
    old = new = max(spoken, key=spoken.__getitem__)
    if segment["has_new_speaker"]:
        speaker = conversation.speakers[old]._replace(name=segment["speaker"])
        new = next((n for n, x in conversation.speakers.items() if x == speaker), max(conversation.speakers) + 1)
        conversation.speakers[new] = speaker
    former = {old} | (_taking_turns_with(old, conversation, start, stop) & spoken.keys())
    for number in former - {new}:
        conversation.turns = [x for turn in conversation.turns for x in _given_to(new, number, turn, start, stop)]

    own, others = list[Word](), list[Word]()
    for word in conversation.words or ():
        is_own = start <= word.middle < stop and word.speaker in (*former, NOBODY)
        (own if is_own else others).append(word)
    if segment["text"]:
        own = list(_words_of(segment))
    own = [replace(word, speaker=new, name=segment["speaker"]) for word in own]
    conversation.words = sorted([*others, *own], key=lambda word: word.start) or None


def _taking_turns_with(speaker: int, conversation: Conversation, start: int, stop: int) -> set[int]:
    """Those who say a word in that span while ``speaker`` is silent, as where two people's clips were joined."""
    turns = [turn for turn in conversation.turns if turn[2] == speaker]
    within = (word for word in conversation.words or () if start <= word.middle < stop)
    return {word.speaker for word in within if not any(first <= word.middle < last for first, last, _ in turns)}


def _given_to(new: int, old: int, turn: list[int], start: int, stop: int) -> list[list[int]]:
    first, last, number = turn
    if number != old or last <= start or first >= stop:
        return [turn]
    start = first if start - first < _SLIVER else start
    stop = last if last - stop < _SLIVER else stop
    parts = [first, min(last, start), old], [max(first, start), min(last, stop), new], [max(first, stop), last, old]
    return [part for part in parts if part[0] < part[1]]


def _words_of(segment: dict[str, Any]) -> Iterator[Word]:
    """Each has the space that the text has before it, which its times do not record."""
    rest = f" {segment['text']}"
    if not segment["word_times"]:
        yield Word(rest, steps(segment["start"]), steps(segment["end"]), is_given=True, is_cue=True)
    for word in segment["word_times"] or ():
        start, stop = (steps(segment["start"] + word[edge]) for edge in ("start", "end"))
        letters = len("".join(word["word"].split()))
        _, written, rest = re.split(rf"((?:\s*\S){{0,{letters}}})", rest, maxsplit=1)
        yield Word(written, start, stop, is_given=True)
