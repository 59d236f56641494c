"""The files of an output directory, as readers know them."""
