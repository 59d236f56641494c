"""The checks of ``benchmarks.cuda`` on a pretended device, and proof that it would catch a fault in each model."""

from benchmarks import pretended
from benchmarks.cuda_checks import CASES, TOKEN_CASES, at_its_rate, check_models, check_tokens, compute, stage_for


def check_on_a_pretended_device(speech, folder):
    """Returns what failed."""
    failures = check_models(speech, pretended.DEVICE, folder, small=True)
    failures += check_tokens(speech, pretended.DEVICE, folder, small=True)
    failures += pretended.MIXED  # a tuned path that raises gives way to the stock one in silence
    print("\nWeights that were left on the CPU, one at a time, and caught")
    for name in CASES | TOKEN_CASES:
        stage = stage_for(name, folder, small=True)
        caught = _planted(stage, at_its_rate(stage, [speech[8000:24000]]))
        print(f"  {name}: {sum(caught)} of {len(caught)} caught", flush=True)
        if not caught or not all(caught):
            failures.append(f"a planted tensor in {name}")
    return failures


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
        pretended.MIXED.clear()
        with pretended.left_on_the_cpu(weight):
            try:
                compute(stage, model, clips)
            except RuntimeError:
                caught.append(bool(pretended.MIXED))
            else:
                caught.append(False)
    return caught


def _read_by(stage, model, clips):
    pretended.READ.clear()
    compute(stage, model, clips)
    return {id(x): x for x in pretended.READ}
