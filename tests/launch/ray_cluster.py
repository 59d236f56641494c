"""A head without cores and two nodes of one core each. It prints its address, and ends when its input does."""

import sys

from ray.cluster_utils import Cluster

SMALL = {"object_store_memory": 80 << 20}
cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False, **SMALL})
try:
    for _ in range(2):
        cluster.add_node(num_cpus=1, **SMALL)
    print(cluster.address, flush=True)
    sys.stdin.read()
finally:
    cluster.shutdown()
