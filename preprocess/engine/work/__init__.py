"""The work: worker processes, the device, and fitting."""
