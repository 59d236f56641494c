#!/usr/bin/env bash
# One process for each GPU of this machine, or for each of PROCESSES. The CPU cores are shared among them.
#   egs/cluster/torchrun.sh +recipe=tts corpus.path=/data/corpus output_dir=out
exec torchrun --nproc-per-node="${PROCESSES:-gpu}" --master-addr=127.0.0.1 --master-port="${PORT:-29500}" \
    -m preprocess "$@"
