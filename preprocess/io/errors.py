"""The limits on the audio that is read, and the errors of a source whose bytes cannot be read or decoded."""

from preprocess.errors import ClipError

MAX_CHANNELS = 64
MIN_SAMPLE_RATE = 1_000
MAX_SAMPLE_RATE = 768_000
MAX_GAP_HOURS = 6  # of silence that a file's timestamps may call for


def unreadable(path: str, cause: str) -> ClipError:
    return ClipError("unreadable", f"{path} cannot be decoded: {cause}. Replace the file or leave it out.")


def truncated(path: str, cause: str) -> ClipError:
    return ClipError("truncated", f"{path} is cut short: {cause}. Copy or download it again.")


def io_error(path: str, error: OSError) -> ClipError:
    if isinstance(error, FileNotFoundError | NotADirectoryError):
        return ClipError("missing_file", f"{path} does not exist. Restore it, or correct its path.")
    return ClipError("io_error", f"{path} cannot be read: {error.strerror or error}. Check the file and its disk.")
