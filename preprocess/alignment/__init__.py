"""Forced alignment with hidden Markov models of phones, which are trained on the corpus itself."""
