"""The checks of ``benchmarks.cuda`` on a pretended device, and proof that it would catch a fault in each model."""

from unittest import mock

from benchmarks import pretended, pretended_whisper
from benchmarks.cuda_checks import CASES, TOKEN_CASES, at_its_rate, check_models, check_tokens, compute, stage_for
from benchmarks.cuda_curate import check_curate, check_transcription, load_recognizer

_WITHOUT_TENSORS = "WeSpeaker in ONNX"


@pretended_whisper.standing_in()
def check_on_a_pretended_device(speech, folder):
    """Returns what failed."""
    failures = []
    for check in check_models, check_tokens, check_transcription:
        failures += check(speech, pretended.DEVICE, folder, small=True)
    with mock.patch("preprocess.engine.work.device.choose_device", _chosen), mock.patch("torch.cuda.set_device"):
        failures += check_curate("cuda", folder, small=True)
    failures += pretended.MIXED  # a tuned path that raises gives way to the stock one in silence
    print("\nValues that were left on the wrong device, one at a time, and caught")
    for name, caught in _each_planted([speech[8000:24000]], folder):
        print(f"  {name}: {sum(caught)} of {len(caught)} caught", flush=True)
        if not caught or not all(caught):
            failures.append(f"a planted tensor in {name}")
    return failures


def _chosen(wanted, shard):
    return "cpu" if wanted == "cpu" else pretended.DEVICE


def _each_planted(clips, folder):
    for name in CASES | TOKEN_CASES:
        if name != _WITHOUT_TENSORS:
            stage = stage_for(name, folder, small=True)
            yield name, _planted(stage, at_its_rate(stage, clips))
    yield "Transcription", _left_on_the_gpu(load_recognizer(pretended.DEVICE, "auto", folder, small=True), clips)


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
    model = stage.load(pretended.DEVICE)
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
