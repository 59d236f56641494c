"""Plan what is stale, make it on workers and the device, and finish the directory. No stage or format is named here."""
