#!/usr/bin/env bash
# Slice a long song, make svc features, and apply any pitch range that the report suggests. Only pitch is redone.
# The song must be the voice alone: svc leaves out what has accompaniment.
#   egs/long_song/run.sh song.flac [SETTING...]
set -euo pipefail
python -m preprocess +recipe=slice corpus.path="$1" output_dir=out/sliced
shift
python -m preprocess +recipe=svc corpus.path=out/sliced output_dir=out/svc "$@"
python -m preprocess action=report output_dir=out/svc

if range=$(grep -m 1 '"pitch_range"' out/svc/audit.jsonl | grep -o 'stages\.pitch\.f[a-z]*=[0-9]*'); then
    # shellcheck disable=SC2086 # one or two settings
    python -m preprocess +recipe=svc corpus.path=out/sliced output_dir=out/svc "$@" $range
    python -m preprocess action=report output_dir=out/svc
fi
