"""The cuts and word times of the curate recipe, and right texts that are taken for loops.

python -m benchmarks.words DATA [--only cuts,times,loops] [--model NAME] [--udhr FOLDER] [--work FOLDER]

DATA holds ljspeech and timit. --udhr is data/udhr of github.com/eric-muller/udhr, the Universal Declaration of Human
Rights in XML. With --work, what was heard is kept for the next time.
"""

import re
import tempfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from benchmarks.curation import command, rows
from benchmarks.harness import machine, parser_for, run_benches, timed
from preprocess.models.checkpoint import locate
from preprocess.models.recognition import loops
from preprocess.models.recognition.whisper_vocabulary import FILES, Vocabulary
from preprocess.stages.transcription.listening import DEFAULT_MODEL
from tests import timed_words

LANGUAGES = "eng deu_1996 arb heb cmn_hans jpn kor rus ell_monotonic tha hin ben tam tel guj kat"
WORDS_IN_30_SECONDS = 75  # of the English, and each translation is taken to last as long


def curate(corpus, out, model, *overrides):
    timed(*command("curate", corpus, out, f"stages.transcribe.model={model}", *timed_words.ONLY_WORDS, *overrides))
    return rows(out)


def bench_cuts(data, work, arguments):
    text = timed_words.ljspeech_chapter(data, work / "chapter")
    found = curate(work / "chapter", work / "cuts", arguments.model, "stages.cut.max_seconds=15")
    marked = sum(map(timed_words.ends_at_punctuation, found[:-1]))
    print(f"LJSpeech at up to 15 s: {marked} of {len(found) - 1} cuts are at punctuation")
    print(f"  The segments hold {sum(len(row['text'].split()) for row in found)} of {len(text.split())} words")


def bench_times(data, work, arguments):
    truth = timed_words.timit_talks(data, work / "timit")
    for has_text in (False, True):
        for name, (text, _) in truth.items():
            path = work / f"timit/{name}.txt"
            path.write_text(text) if has_text else path.unlink(missing_ok=True)
        errors, share = timed_words.time_errors(truth, curate(work / "timit", work / "times", arguments.model))
        sizes = np.abs(errors)
        print(f"TIMIT, {'with' if has_text else 'without'} its text: a mean error of {sizes.mean():.1f} ms")
        print(f"  {(sizes <= 100).mean():.1%} are within 100 ms, and {share:.1%} of the words are scored")


def bench_loops(data, work, arguments):
    """Each text of 30 s is judged as the search judges it, token by token, and then with its end said over and over."""
    if not arguments.udhr:
        return
    vocabulary = Vocabulary(locate(arguments.model, also=FILES))
    count = len(_declaration(arguments.udhr, "eng").split()) // WORDS_IN_30_SECONDS

    def is_loop(text):
        tokens = vocabulary.tokens(text)
        return loops.is_repetitive(text) or any(
            loops.has_begun(tokens[:n], vocabulary.text) for n in range(len(tokens))
        )

    for language in LANGUAGES.split():
        whole = _declaration(arguments.udhr, language)
        texts = [whole[n * len(whole) // count : (n + 1) * len(whole) // count] for n in range(count)]
        looped = [text[:40] + text[40 : 43 + 2 * n] * 50 for n, text in enumerate(texts)]
        longer = sum(len(vocabulary.tokens(text)) > 444 for text in texts)
        print(f"{language}: of {count}, {sum(map(is_loop, texts))} right texts and {sum(map(is_loop, looped))} loops")
        print(f"  are called loops, and {longer} right texts take more than one pass")


def _declaration(folder, language):
    paragraphs = ElementTree.parse(folder / f"udhr_{language}.xml").findall(".//{*}para")
    return re.sub(r"\s+", " ", " ".join(x.text or "" for x in paragraphs))


def main():
    parser = parser_for(globals())
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--udhr", type=Path)
    parser.add_argument("--work", type=Path)
    arguments = parser.parse_args()
    print(machine())
    with tempfile.TemporaryDirectory() as scratch:
        work = (arguments.work or Path(scratch)).resolve()
        work.mkdir(exist_ok=True)
        run_benches(arguments, arguments.data.resolve(), work)


if __name__ == "__main__":
    main()
