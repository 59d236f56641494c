#!/usr/bin/env bash
# Each task takes its shard from Slurm, and the last one to end writes the manifest. Submit it again after any failure.
#   sbatch egs/cluster/array.sbatch +recipe=tts corpus.path=/data/corpus output_dir=/scratch/out
# For a GPU in each task, add --gres=gpu:1.
#SBATCH --array=0-3
#SBATCH --cpus-per-task=2
#SBATCH --time=4:00:00
#SBATCH --requeue
exec python -m preprocess "$@"
