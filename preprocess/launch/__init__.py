"""Where a run is carried out: in this process, on every GPU of this machine, or on a cluster."""
