# One array task for each of shard.count shards, then one job that finishes the directory.
name: slurm
partition: null
time: "4:00:00" # for each task; one that runs out of time is requeued and goes on
cpus: 8
gpus: 0 # or 1
memory_gb: null
