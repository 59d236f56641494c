#!/usr/bin/env bash
# Two mel sizes, each in its own directory.
#   egs/sweep/run.sh [SETTING...]
exec python -m preprocess -m +recipe=tts stages.mel.n_mels=80,100 'output_dir=out/mel${stages.mel.n_mels}' "$@"
