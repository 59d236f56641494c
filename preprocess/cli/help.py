"""The text of ``--help``."""

from collections.abc import Sequence

from preprocess.config import recipes

# The built-in recipes, by what a person wants to do.
_PURPOSES = {
    "To turn raw recordings into a corpus": ("voice", "curate", "slice", "align"),
    "To train speech synthesis or a vocoder": ("tts", "fastspeech2", "vocoder", "world"),
    "To train on tokens": ("codec", "units"),
    "To work with singing, music and sounds": ("svc", "music", "tta", "clip_embeddings"),
    "To train with Amphion or NeMo": (
        *("amphion_vits", "amphion_fastspeech2", "amphion_svc", "amphion_vocoder", "amphion_tta"),
        *("nemo_fastpitch", "nemo_ssl"),
    ),
}
_TEXT = """\
Turn recordings into training data. A rerun does only what is missing or stale.

  python -m preprocess +recipe=tts corpus.path=/data/LJSpeech-1.1 output_dir=out/lj
  python -m preprocess action=report output_dir=out/lj
  python -m preprocess action=review output_dir=out/lj
  python -m preprocess action=export output_dir=out/lj export.format=parquet export.path=out/hub

Choose a recipe with +recipe=NAME, or give the path of your own YAML file.

{recipes}

Settings:
  corpus.path=PATH            a folder, listing, Parquet, tar or zip file, or s3://...
  output_dir=PATH             default: sup_data/<corpus>/<recipe>
  sample_rate=N hop_length=N  the frame grid of all stages
  language=CODE               of the speech, such as de; default: the corpus's own
  stages.NAME.SETTING=VALUE   any setting of a stage; '~stages.NAME' drops the stage
  stages.NAME._target_=CLASS  add a stage, such as preprocess.stages.Transcript or your own
  keep.min.FIELD=X            keep only such clips; also keep.max, keep.one_of and keep.best.hours
  corpus.exclude=FILE         leave out these ids, as from the report's audit.jsonl
  corpus.limit=N              only the first N clips, for a trial
  layout=NAME                 {layouts}
  workers=N device=DEVICE     both default to auto
  shard.index=I shard.count=N this process's part; launcher=slurm or launcher=ray starts them all
  action=ACTION               run, plan, verify, report, review, prune or export
  export.format=NAME export.path=PATH
                              export when the run ends: piper, coqui, gpt_sovits, qwen_tts, unsloth,
                              styletts2, f5, wavs, ljspeech, parquet, webdataset, lhotse, kaldi or nemo;
                              of whole conversations: srt, rttm or moshi

Options:
  --cfg job                   print the composed settings and stop
  --config-dir DIR            also look for recipes in DIR
  -m, --multirun              sweep over values, as in stages.mel.n_mels=80,100
  --version

Exit status: 0 done; 1 too many failures, no usable clip, or damage; 2 wrong settings or corpus."""


def help_text(folders: Sequence[str]) -> str:
    found = recipes.available(recipes.search_path(folders))
    own = tuple(name for name in found if not any(name in names for names in _PURPOSES.values()))
    groups = [
        "\n".join([f"{purpose}:", *(f"  {name:<20} {recipes.headline(found[name])}" for name in names)])
        for purpose, names in (_PURPOSES | {"Your own recipes": own}).items()
        if names
    ]
    return _TEXT.format(recipes="\n\n".join(groups), layouts=", ".join(recipes.options("layout")))
