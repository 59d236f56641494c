"""One file for each corpus format. A new file that defines a ``Format`` is picked up by itself."""
