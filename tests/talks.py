"""Talks that are joined from LibriSpeech's clips, so that it is known who says which word when."""

import json
import random
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import soundfile

from preprocess import load_audio
from preprocess.alignment.textgrid import from_textgrid

RATE = 16000


@dataclass
class Talk:
    samples: np.ndarray = field(default_factory=lambda: np.zeros(0, np.float32))
    words: list = field(default_factory=list)  # start, end, speaker and word
    turns: list = field(default_factory=list)  # start, end, speaker and text
    breaks: list = field(default_factory=list)  # start and end of music or noise

    @property
    def seconds(self):
        return len(self.samples) / RATE

    def add(self, samples):
        self.samples = np.concatenate([self.samples, samples.astype(np.float32)])

    def say(self, clip, words, before, after):
        """These words of a clip, with so many seconds of the clip around them."""
        start = max(words[0].start - before, 0)
        shift = self.seconds - start
        self.add(load_audio(clip["source"], offset=start, duration=words[-1].end + after - start))
        self.words += [(x.start + shift, x.end + shift, clip["speaker"], x.label) for x in words]
        text = " ".join(x.label for x in words)
        self.turns.append((words[0].start + shift, words[-1].end + shift, clip["speaker"], text))

    def save(self, path):
        path.parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, self.samples, RATE)
        return path


def aligned_clips(folder):
    """Each speaker's rows with their words, from the output of the align recipe."""
    clips = defaultdict(list)
    for row in map(json.loads, (Path(folder) / "manifest.jsonl").read_text().splitlines()):
        words = from_textgrid((Path(folder) / f"textgrids/{row['id']}.TextGrid").read_text())[0].words
        clips[row["speaker"]].append(row | {"words": words})
    return dict(sorted(clips.items()))


def make_talk(clips, speakers, music, seed, each=6):
    """A third of the turns have no pause before them. Of the other gaps, some hold an interjection, music or noise."""
    chance, noise, talk = random.Random(seed), np.random.default_rng(seed), Talk()
    turns = [clip for speaker in speakers for clip in clips[speaker][:each]]
    chance.shuffle(turns)
    abrupt = [False, *(chance.random() < 1 / 3 for _ in turns[1:]), False]
    for number, clip in enumerate(turns):
        talk.say(clip, clip["words"], 0.02 if abrupt[number] else 0.2, 0.02 if abrupt[number + 1] else 0.2)
        if abrupt[number + 1]:
            continue
        kind, others = chance.random(), [x for x in speakers if x != clip["speaker"]]
        talk.add(noise.normal(0, 3e-4, round(RATE * chance.uniform(0, 0.5))))
        if kind < 0.25 and others:
            other = chance.choice(clips[chance.choice(others)])
            talk.say(other, [x for x in other["words"] if x.start < other["words"][0].start + 0.6], 0.1, 0.03)
        elif kind > 0.7:
            length, start = round(RATE * chance.uniform(3, 8)), talk.seconds
            piece = chance.choice(music) if kind > 0.8 else noise.normal(0, 1, length)
            piece = piece[chance.randrange(max(len(piece) - length, 1)) :][:length]
            talk.add(0.05 * piece / (piece.std() + 1e-6))
            talk.breaks.append((start, talk.seconds))
        talk.add(noise.normal(0, 3e-4, round(RATE * chance.uniform(0, 0.5))))
    return talk


def music_in(data):
    paths = sorted(x for x in (data / "music").iterdir() if x.suffix in (".ogg", ".mp3"))
    return [load_audio(path, sample_rate=RATE) for path in paths]


def word_errors(truth, text):
    """The edit distance in words, after Whisper's own normalisation of English, and the number of true words."""
    from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

    truth, text = (EnglishTextNormalizer({})(x).split() for x in (truth, text))
    row = list(range(len(text) + 1))
    for i, word in enumerate(truth, 1):
        before, row = row, [i]
        for j, other in enumerate(text, 1):
            row.append(min(before[j - 1] + (word != other), before[j] + 1, row[-1] + 1))
    return row[-1], len(truth)


def shared_seconds(spans, start, end):
    return sum(max(min(span[1], end) - max(span[0], start), 0) for span in spans)


def score(talk, rows):
    """Counts that can be summed over talks. A segment holds one speaker if others speak in it for under 0.2 s."""
    from scipy.optimize import linear_sum_assignment

    true_names, names = sorted({x[2] for x in talk.turns}), sorted({row["speaker"] for row in rows})
    spoken, together = talk.words or talk.turns, np.zeros((len(names), len(true_names)))
    counts = Counter(segments=len(rows), talks=1, right_counts=len(names) == len(true_names))
    for row in rows:
        start, end = row["offset"], row["offset"] + row["duration"]
        each = [shared_seconds([x for x in spoken if x[2] == name], start, end) for name in true_names]
        together[names.index(row["speaker"])] += each
        counts["alone"] += sum(each) - max(each) < 0.2 and max(each) > 0
        counts["not_speech"] += shared_seconds(talk.breaks, start, end) > 1
        counts["cut_words"] += sum(x[0] + 0.08 < edge < x[1] - 0.08 for x in talk.words for edge in (start, end))
        if talk.words and row["text"]:
            truth = " ".join(x[3] for x in talk.words if start < (x[0] + x[1]) / 2 < end)
            wrong, words = word_errors(truth, row["text"])
            counts.update(wrong_words=wrong, words=words)
    right = together[linear_sum_assignment(together, maximize=True)].sum()
    counts.update(speech=shared_seconds(spoken, 0, talk.seconds), kept=together.sum(), right=right)
    return counts
