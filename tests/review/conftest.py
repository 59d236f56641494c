import json
import shutil

import numpy as np
import pytest

from preprocess import load_audio
from tests.review.texts import ARABIC, CHINESE, LONG, MARKUP
from tests.support import NO_SSL, SAMPLE, run, write

SETTINGS = NO_SSL, "~stages.pitch", "max_failed=1", "keep.min.heard_confidence=0.2", "sample_rate=16000"


@pytest.fixture(scope="session")
def listed(tmp_path_factory):
    """Spans of one recording with what a model might have heard in them, a clipped file, and two that fail."""
    corpus = tmp_path_factory.mktemp("listed") / "in"
    speech = np.concatenate([load_audio(path) for path in sorted(SAMPLE.glob("austen/*.flac"))])
    write(corpus / "talk.wav", speech, 16000)
    write(corpus / "loud.wav", np.clip(20 * load_audio(SAMPLE / "cards/005.flac"), -1, 1), 16000)
    (corpus / "broken.wav").write_text("no audio")
    said = [
        ("plain", "ann", "One two three four.", "one, two, three, four", 0.9),
        ("wrong", "ann", "The cat sat down.", "The hat sat down there.", 0.8),
        ("arabic", "ليلى", ARABIC, ARABIC.replace("الأزرق", "الأحمر"), 0.7),
        ("chinese", "王小明", CHINESE, CHINESE.replace("天气", "天汽"), 0.3),
        ("long", "bob", LONG, LONG.replace("consider", "reconsider"), 0.85),
        ("markup", MARKUP, MARKUP, MARKUP + " <b>more</b>", 0.95),
        ("filtered", "bob", "Hardly heard.", "Hardly heard.", 0.1),
    ]
    rows = [
        {
            "id": name,
            "audio": "talk.wav",
            "offset": 0.5 + 3.25 * number,
            "duration": 3,
            "speaker": speaker,
            "text": text,
        }
        | {"heard": heard, "heard_confidence": confidence}
        for number, (name, speaker, text, heard, confidence) in enumerate(said)
    ]
    words = enumerate(rows[0]["text"].split())
    rows[0]["word_times"] = [{"word": word, "start": 0.7 * n, "end": 0.7 * n + 0.5} for n, word in words]
    others = {"speaker": "bob", "text": "Some cards.", "heard": None, "heard_confidence": 0.99}
    rows += [{"id": name, "audio": f"{name}.wav"} | others for name in ("loud", "broken", "absent")]
    (corpus / "clips.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    run(corpus / "clips.jsonl", corpus.parent / "out", *SETTINGS)
    return corpus.parent / "out"


@pytest.fixture
def made(listed, tmp_path):
    return shutil.copytree(listed, tmp_path / "made")
