"""Recordings whose words, times and punctuation are known, and how far ``curate`` is from those."""

import re
from difflib import SequenceMatcher

import numpy as np
import soundfile

from preprocess import load_audio

ONLY_WORDS = (
    *(f"~stages.{name}" for name in ("speakers", "quality", "rate")),
    *(f"keep.min.{name}=null" for name in ("dnsmos", "bandwidth", "speaking_rate")),
    *(f"keep.max.{name}=null" for name in ("clipping", "speaking_rate")),
)


def ljspeech_chapter(data, folder, clips=None):
    """The clips with nothing between them, beside their text. They end at pauses, and often within a clause."""
    rows = sorted(line.split("|") for line in (data / "ljspeech/metadata.csv").read_text().splitlines())[:clips]
    samples = [load_audio(data / f"ljspeech/wavs/{row[0]}.wav", sample_rate=16000) for row in rows]
    folder.mkdir(parents=True, exist_ok=True)
    soundfile.write(folder / "chapter.flac", np.concatenate(samples), 16000)
    (folder / "chapter.txt").write_text(text := " ".join(row[-1] for row in rows))
    return text


def ends_at_punctuation(row):
    return bool(re.search(r"[.,;:?!)]\"?$", row["text"]))


def timit_talks(data, folder, speakers=None):
    """Each speaker's sentences as one recording. For each, its text and its words with their starts and ends."""
    folder.mkdir(parents=True, exist_ok=True)
    truth = {}
    for speaker in sorted(x for x in (data / "timit").iterdir() if x.is_dir())[:speakers]:
        samples, texts, words = np.zeros(0, np.float32), [], []
        for path in sorted(speaker.glob("*.flac")):
            for start, end, word in map(str.split, path.with_suffix(".wrd").read_text().splitlines()):
                words.append((word, (len(samples) + int(start)) / 16000, (len(samples) + int(end)) / 16000))
            texts.append(path.with_suffix(".txt").read_text().split(maxsplit=2)[2].strip())
            samples = np.concatenate([samples, load_audio(path)])
        soundfile.write(folder / f"{speaker.name}.flac", samples, 16000)
        truth[speaker.name] = " ".join(texts), words
    return truth


def time_errors(truth, rows):
    """In ms, for the start and end of each word that is right, and the share of true words that those are."""
    errors = []
    for name, (_, words) in truth.items():
        own = sorted((row for row in rows if row["source"].endswith(f"/{name}.flac")), key=lambda row: row["offset"])
        found = [
            (re.sub(r"[^\w']", "", x["word"].lower()), row["offset"] + x["start"], row["offset"] + x["end"])
            for row in own
            for x in row["word_times"]
        ]
        matcher = SequenceMatcher(None, [x[0] for x in words], [x[0] for x in found], autojunk=False)
        for a, b, size in matcher.get_matching_blocks():
            errors += [np.subtract(found[b + n][1:], words[a + n][1:]) for n in range(size)]
    return 1000 * np.array(errors), len(errors) / sum(len(words) for _, words in truth.values())
