"""Small helpers that know nothing of audio, corpora or stages."""
