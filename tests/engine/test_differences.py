"""The words in which a plan, a run and an Extractor say why an output is stale."""

import pytest

from preprocess.engine.recipe.description import difference

pytestmark = pytest.mark.quick


def made_from(**inputs):
    return {"fingerprint": str(inputs), "made": {"code": "Mine 1", "settings": {}, "audio": {}, "inputs": inputs}}


@pytest.mark.parametrize(
    ("inputs", "why"),
    [
        ({"mel": "new", "pitch": "old"}, "its input mel changed"),
        ({"mel": "new", "pitch": "new"}, "its inputs mel, pitch changed"),
        ({"mel": "old"}, "it no longer has its input pitch"),
    ],
)
def test_the_inputs_that_differ_are_named(inputs, why):
    assert difference(made_from(mel="old", pitch="old"), made_from(**inputs)) == why
