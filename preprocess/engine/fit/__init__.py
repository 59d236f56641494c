"""Learning the files of fitted stages from a sample of the corpus."""
