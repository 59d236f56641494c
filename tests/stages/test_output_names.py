import pytest

from preprocess.datasets import OfflineDataset
from tests.support import run, write

pytestmark = pytest.mark.quick


def test_a_recipe_may_have_two_linear_and_two_phones_stages(tmp_path, out):
    write(tmp_path / "in/a.wav")
    (tmp_path / "in/metadata.csv").write_text("path,text,phones,ipa\na.wav,ten,T EH1 N,t e n\n")
    stages = {
        "linear": "_target_=preprocess.stages.Linear",
        "short": "_target_=preprocess.stages.Linear n_fft=512 output=short",
        "phones": "_target_=preprocess.stages.Phones",
        "sounds": "_target_=preprocess.stages.Phones column=ipa output=sounds",
    }
    overrides = [f"+stages.{name}.{x}" for name, settings in stages.items() for x in settings.split()]
    run(tmp_path / "in", out, *overrides, recipe="vocoder")
    item = OfflineDataset(out, "all")[0]
    assert (len(item["linear"]), len(item["short"]), item["phones"], item["sounds"]) == (513, 257, "T EH1 N", "t e n")
