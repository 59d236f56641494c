"""Reading a corpus without running a recipe."""

from preprocess.corpus.corpus import Corpus
from preprocess.corpus.settings import CorpusSettings, SplitSettings

ONE, TWO, THREE = "The ferry leaves at noon.", "Close the gate, please.", "Nobody heard the bell ring."


def items(path, split=None, **settings):
    corpus = Corpus(CorpusSettings(path=path and str(path), **settings), split or SplitSettings())
    corpus.say_what_was_read()
    return {x.id: x for x in corpus}


def facts(path, **settings):
    return [
        (x.source.rpartition("/")[2], x.speaker, x.text, x.offset, x.duration) for x in items(path, **settings).values()
    ]


def texts(path, **settings):
    return [x.text for x in items(path, **settings).values()]


def problems(path, **settings):
    return [x.problem for x in items(path, **settings).values() if x.problem]


def warnings(caplog):
    return [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]
