#!/usr/bin/env bash
# With no network and no model cache. docs/installing.md says how to get the folder of its two models.
#   egs/offline/run.sh MODEL_FOLDER [SETTING...]
HF_HUB_OFFLINE=1 HF_HOME=no-cache exec python -m preprocess +recipe=tts stages.ssl.model="$1" "${@:2}"
