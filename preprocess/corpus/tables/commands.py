"""Shell commands in listings. None is ever run: a plain conversion gives up its file, and the rest are refused."""

import os
import re
import shlex

from preprocess.corpus.files.path import Path
from preprocess.corpus.item import Item, unsupported

# For each program, the options that only choose a container or encoding: without and with a value.
_HARMLESS = {
    "sox": ("-q -D -G -V0 -V1 -R -s", "-t -r -b -c -e --type --rate --bits --channels --encoding"),
    "flac": ("-c -d -s -cd -dc -cds -dcs -scd -sdc -csd -dsc --stdout --decode --silent --totally-silent", ""),
    "sph2pipe": ("-p", "-f -c"),
    "cat": ("", ""),
    "ffmpeg": ("-y -nostdin -hide_banner -vn", "-threads -ar -ac -f -acodec -c:a -ab -loglevel -v -map_channel -i"),
}


def item_for_command(listing: Path, name: str, command: str) -> Item:
    first, _, second = command.partition("|")
    if second.split()[:1] == ["ffmpeg"] and _of_ffmpeg(second.split()[1:]) == ("pipe:0", None):
        command = first  # Lhotse sends sph2pipe's output through ffmpeg, only to resample it
    try:
        program, *words = shlex.split(command) or [""]
    except ValueError:
        program, words = command.split()[0], ["|"]
    program = os.path.basename(program)
    is_plain = program in _HARMLESS and not any(mark in command for mark in "|;&<>`$")
    found = _conversion(program, words) if is_plain else None
    if found is None:
        cause = f"is made by a {program} command that is no plain conversion of one file, and commands are never run"
        return unsupported(listing, name, command.strip(), cause)
    return Item(found[0], name, channel=found[1])


def _conversion(program: str, words: list[str]) -> tuple[str, int | None] | None:
    """The file and channel, if the command does nothing but convert them."""
    if program == "ffmpeg":
        found = _of_ffmpeg(words)
        return None if found and (found[0] == "-" or found[0].startswith("pipe:")) else found
    flags, valued = (options.split() for options in _HARMLESS[program])
    files: list[str] = []
    values: dict[str, str] = {}
    rest = iter(words)
    for word in rest:
        if word in valued or (word[:2] in valued and not word.startswith("--")):
            # Before sox's input file, a format describes raw samples, which cannot be recognised by content.
            if program == "sox" and not files and not word.startswith(("-t", "--type")):
                return None
            values[word[:2]] = next(rest, "") if word in valued else word[2:]
        elif word not in flags:
            files.append(word)
    channel = values.get("-c") if program == "sph2pipe" else None
    if program == "sox":
        if len(files) == 4 and files[2] == "remix":
            channel, files = files[3], files[:2]
        files = files[:1] if files[1:] == ["-"] else []
    if len(files) != 1 or files[0].startswith("-"):
        return None
    if channel is None:
        return files[0], None
    return (files[0], int(channel) - 1) if channel.isdecimal() and int(channel) > 0 else None


def _of_ffmpeg(words: list[str]) -> tuple[str, int | None] | None:
    flags, valued = (options.split() for options in _HARMLESS["ffmpeg"])
    values: dict[str, str] = {}
    rest = iter(words[:-1])
    for word in (word for word in rest if word not in flags):
        describes_input = word in ("-f", "-ar", "-ac", "-acodec", "-c:a") and "-i" not in values
        if word not in valued or describes_input or (word in values and word != "-threads"):
            return None
        values[word] = next(rest, "")
    channel = re.fullmatch(r"0\.0\.(\d+)|", values.get("-map_channel", ""))  # file, stream and channel, from 0
    if not channel or not values.get("-i") or words[-1] not in ("-", "pipe:", "pipe:1"):
        return None
    return values["-i"], int(channel[1]) if channel[1] else None
