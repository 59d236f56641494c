# One Ray task for each of shard.count shards, then one that finishes the directory.
name: ray
address: null # a running cluster, or else one of this machine alone
cpus: null # a node's cores, or its cores for each GPU, up to 8
gpus: 0 # or 1
retries: 3
