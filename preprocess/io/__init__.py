"""Where a source is and how its bytes are read: files, addresses, and members of containers."""
