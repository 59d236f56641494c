"""fsspec's classes for those kinds of address that it does not read well as they are."""
