"""What ``benchmarks.cuda`` needs to run on a pretended device, and proof that it would catch a fault in each model."""

import contextlib
from types import SimpleNamespace
from unittest import mock

import torch

from benchmarks import pretended, pretended_whisper, stock_loops
from benchmarks.cuda_checks import CASES, TOKEN_CASES, at_its_rate, compute, stage_for
from benchmarks.cuda_curate import load_recognizer
from benchmarks.harness import mean_seconds
from benchmarks.pretended import DEVICE
from preprocess.cli.main import main
from preprocess.models.encoders.wav2vec2 import Wav2Vec2Encoder

_WITHOUT_TENSORS = "WeSpeaker in ONNX"


@contextlib.contextmanager
def standing_in():
    """Meanwhile a run takes the pretended device for a GPU. While its memory is limited, it has room for one clip."""
    memory, encode = {"share": 1.0, "num_ooms": 0}, Wav2Vec2Encoder.encode

    def encode_if_it_fits(self, waves, **options):
        if memory["share"] < 1 and len(waves) > 1:
            memory["num_ooms"] += 1
            raise torch.OutOfMemoryError
        return encode(self, waves, **options)

    cuda = {
        "set_device": lambda _: None,
        "get_device_properties": lambda _: SimpleNamespace(total_memory=8e10),
        "set_per_process_memory_fraction": lambda share, _: memory.update(share=share),
        "memory_stats": lambda _: memory,
        "memory_reserved": lambda _: 0,
    }
    with (
        pretended_whisper.standing_in(),
        mock.patch.multiple(torch.cuda, **cuda),
        mock.patch.object(Wav2Vec2Encoder, "encode", encode_if_it_fits),
        mock.patch("preprocess.engine.work.device.choose_device", _chosen),
        mock.patch("preprocess.engine.work.work.choose_device", _chosen),
        mock.patch("benchmarks.cuda_runs.timed", _timed_here),
    ):
        yield


def _chosen(wanted, shard):
    return "cpu" if wanted == "cpu" else DEVICE


def _timed_here(python, flag, module, *arguments, cwd):
    """Another process would not have the device."""

    def call():
        if module == stock_loops.__name__:
            return stock_loops.main(*map(str, arguments))
        with contextlib.redirect_stdout(None):
            return main([*arguments, "workers=0"])

    seconds, status = mean_seconds(call)
    if status:
        raise SystemExit(f"{arguments} ended with status {status}.")
    return SimpleNamespace(seconds=seconds)


def check_planted(speech, folder, *, small):
    """It comes last, and also returns all earlier mixing: a tuned path that raises gives way to the stock one."""
    failures = list(pretended.MIXED)
    print("\nValues that were left on the wrong device, one at a time, and caught")
    for name, caught in _each_planted([speech[8000:24000]], folder, small):
        print(f"  {name}: {sum(caught)} of {len(caught)} caught", flush=True)
        if not caught or not all(caught):
            failures.append(f"a planted tensor in {name}")
    return failures


def _each_planted(clips, folder, small):
    for name in CASES | TOKEN_CASES:
        if name != _WITHOUT_TENSORS:
            stage = stage_for(name, folder, small=small)
            yield name, _planted(stage, at_its_rate(stage, clips))
    yield "Transcription", _left_on_the_gpu(load_recognizer(DEVICE, "auto", folder, small=small), clips)


def _objects(function, *arguments):
    """Whether the device raises, and not something else."""
    pretended.MIXED.clear()
    try:
        function(*arguments)
    except RuntimeError:
        return bool(pretended.MIXED)
    return False


def _left_on_the_gpu(model, clips):
    """CTranslate2 moves its weights and inputs by itself, so what can be forgotten is to fetch its results."""
    pretended_whisper.FETCHED.clear()
    model.listen(clips, [None])
    caught = []
    for kind in sorted(pretended_whisper.FETCHED):
        with mock.patch.object(pretended_whisper, "LEFT", {kind}):
            caught.append(_objects(model.listen, clips, [None]))
    return caught


def _planted(stage, clips):
    """For the first, a middle and the last of the model's own tensors that a clip meets, whether the device objects."""
    model = stage.load(DEVICE)
    compute(stage, model, clips)  # some tensors are made on first use
    first, second = _read_by(stage, model, clips), _read_by(stage, model, clips)
    own = [x for key, x in second.items() if key in first and x.ndim and x.is_floating_point()]
    first.clear()
    second.clear()
    caught = []
    for weight in own[0], own[len(own) // 2], own[-1]:
        with pretended.left_on_the_cpu(weight):
            caught.append(_objects(compute, stage, model, clips))
    return caught


def _read_by(stage, model, clips):
    pretended.READ.clear()
    compute(stage, model, clips)
    return {id(x): x for x in pretended.READ}
