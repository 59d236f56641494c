"""The limits on the audio that is read."""

MAX_CHANNELS = 64
MIN_SAMPLE_RATE = 1_000
MAX_SAMPLE_RATE = 768_000
MAX_GAP_HOURS = 6  # of silence that a file's timestamps may call for
