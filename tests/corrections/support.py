"""What the tests of corrections share."""

import contextlib
import json

from preprocess.corrections.preview import Preview
from tests.support import rows


def type_in(out, *corrections):
    """As a person does, with nothing but ids."""
    out.mkdir(exist_ok=True)
    with open(out / "corrections.jsonl", "a") as file:
        file.writelines(json.dumps(row) + "\n" for row in corrections)


def review(out, *corrections):
    """As the page does. Gives the last row."""
    with contextlib.closing(Preview(out)) as view:
        return [view.add(**row) for row in corrections][-1]


def told(clip):
    return round(clip["offset"], 3), round(clip["offset"] + clip["duration"], 3), clip["speaker"], clip["text"]


def clips(out):
    return {row["id"]: told(row) for row in rows(out)}


def previewed(out):
    with contextlib.closing(Preview(out)) as view:
        return {name: told(clip) for name, clip in view.clips.items() if "reject" not in clip}


def unfit(summary):
    return "".join(x for x in summary.cautions if "cannot be applied" in x)
