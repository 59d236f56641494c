import pytest
import torch
from torch.utils.data import DataLoader

from preprocess import PreprocessError
from preprocess.datasets import CaptionCollator, CaptionDataset, collate
from tests.support import rejects, rows, run, tone, write


@pytest.fixture(scope="module", params=["tta", "amphion_tta"])
def out(tmp_path_factory, request):
    folder = tmp_path_factory.mktemp("captions")
    for seconds in (3, 10, 14):
        write(folder / f"{seconds}.wav", tone(seconds=seconds))
    captions = [(3, "a short hum"), (14, "a long hum"), *((10, f"caption {n}") for n in range(5))]
    (folder / "train.csv").write_text("file_name,caption\n" + "".join(f"{x}.wav,{text}\n" for x, text in captions))
    run(folder, folder / "out", recipe=request.param)
    return folder / "out"


def test_a_sound_is_cropped_under_its_caption_but_not_under_its_transcript(tmp_path):
    clips = {"said": (20, 50), "described": (20, 30), "whole": (10, 50)}  # seconds and words
    for name, (seconds, words) in clips.items():
        write(tmp_path / f"in/{name}.wav", tone(seconds=seconds))
        (tmp_path / f"in/{name}.txt").write_text("word " * words)
    run(tmp_path / "in", out := tmp_path / "out", recipe="tta")
    assert [row["id"] for row in rows(out)] == ["described", "whole"]
    assert rejects(out)["said"]["reason"] == "cropped_text"
    run(tmp_path / "in", out, "corpus.needs_text=false", recipe="tta")
    assert len(rows(out)) == 3


def test_clips_of_any_length_collate_and_no_caption_is_lost(out, t5):
    collator = CaptionCollator(t5)
    batch = collator(list(CaptionDataset(out, "all", caption_dropout=0)))
    assert (batch["mel"].shape, batch["audio"].shape) == ((7, 80, 624), (7, 624 * 256))
    assert collator.tokenizer.batch_decode(batch["input_ids"], skip_special_tokens=True) == batch["text"]
    assert len(set(batch["text"])) == 7
    assert torch.allclose(batch["mel"][0, :, 200:], torch.tensor(1e-5).log())
    assert CaptionDataset(out, "all", frames=700)[0]["audio"].shape == (700 * 256,)


@pytest.mark.parametrize("seed", [None, 3])
def test_dropout_differs_between_workers_and_epochs_and_can_be_repeated(out, seed):
    def blanks():
        torch.manual_seed(0)
        data = CaptionDataset(out, "all", features=[], caption_dropout=0.5, seed=seed)
        loader = DataLoader(data, 3, num_workers=2, collate_fn=collate, persistent_workers=True, drop_last=True)
        found = []
        for epoch in range(12):
            data.set_epoch(epoch)
            found.append([[x == "" for x in batch["caption"]] for batch in loader])
        return torch.tensor(found)

    first = blanks()
    assert torch.equal(first, blanks())
    assert 0.3 < first.float().mean() < 0.7
    assert not torch.equal(first[:, 0], first[:, 1])
    assert not torch.equal(first[:6], first[6:])


def test_a_long_caption_is_refused_unless_a_length_is_given(t5):
    items = [{"id": "short", "caption": "a hum"}, {"id": "essay", "caption": "hum " * 600}]
    with pytest.raises(PreprocessError, match=r"caption of essay has [\d,]+ tokens.* max_length"):
        CaptionCollator(t5)(items)
    assert CaptionCollator(t5, max_length=512)(items)["input_ids"].shape == (2, 512)
