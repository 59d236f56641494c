"""Which members of a tar or zip file belong together, where one name is used for several clips."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import groupby

from preprocess.corpus.files.walk import is_audio_name, without_extension
from preprocess.io.member import without_number

Sample = dict[str, str]  # each member's own name -> the name that opens it, which is numbered if others share it


def key_of(name: str) -> str:
    """As WebDataset has it: the path up to the first dot of the file's name."""
    folder, slash, file = without_number(name).rpartition("/")
    return folder + slash + file.partition(".")[0]


def samples_of_reused_keys(names: Sequence[str]) -> dict[str, Sample | None]:
    """For each audio member whose key several samples have: its sample, or None if the order does not tell.

    As in WebDataset, a sample's members follow one another. Those of a key that is used once may lie anywhere.
    """
    audio = Counter(without_extension(x) for x in names if is_audio_name(x))
    doubtful = {key_of(x) for x in names if without_number(x) != x or audio[without_extension(x)] > 1}
    runs = defaultdict(list)
    for key, run in groupby(names if doubtful else (), key_of):
        if key in doubtful:
            runs[key].append(list(run))
    found: dict[str, Sample | None] = {}
    for own in runs.values():
        members = [name for run in own for name in run]
        samples = [sample for run in own for sample in _divided(run)]
        if all(any(map(is_audio_name, sample)) for sample in samples):
            found |= {name: sample for sample in samples for name in sample.values()}
        elif any(without_number(name) != name for name in members):
            found |= dict.fromkeys(members)
    return found


def ambiguity(container: str, name: str) -> tuple[str, str]:
    """The problem of a clip that might get another's text."""
    message = (
        f"{container} uses the name {key_of(name)} for several clips or texts, and it is not clear which belong "
        "together. Pack it again with a name for each clip."
    )
    return "bad_name", message


def _divided(run: list[str]) -> list[Sample]:
    """Members of one key in a row are several samples only if they repeat one pattern. Else it gives an empty one."""
    if all(map(is_audio_name, run)):
        return [{without_number(name): name} for name in run]
    count = max(Counter(map(without_number, run)).values())
    pattern = ["audio" if is_audio_name(name) else without_number(name) for name in run]
    size = len(run) // count
    if pattern != pattern[:size] * count:
        return [{}]
    return [{without_number(name): name for name in run[start : start + size]} for start in range(0, len(run), size)]
