"""NIST's RTTM: a file for each recording, with a line for each turn."""

from pathlib import Path
from typing import ClassVar

from preprocess.export.conversations import ConversationFormat, Recording


class Rttm(ConversationFormat):
    needs_words: ClassVar[bool] = False

    def write(self, recording: Recording, scratch: Path) -> dict[str, Path]:
        lines = []
        for start, stop, number in sorted(recording.conversation.turns):
            name = recording.speaker(number).replace("%", "%25")
            name = "".join(f"%{ord(x):02X}" if x.isspace() else x for x in name)  # spaces part the columns
            channel = (recording.conversation.speakers[number].channel or 0) + 1
            times = f"{recording.seconds(start):.3f} {recording.seconds(stop) - recording.seconds(start):.3f}"
            lines.append(f"SPEAKER {recording.name} {channel} {times} <NA> <NA> {name} <NA> <NA>\n")
        path = scratch / "rttm"
        path.write_bytes("".join(lines).encode())
        return {f"{recording.name}.rttm": path}

    def how_to_read(self) -> str:
        return f"Read each file in {self.root} with pyannote.database.util.load_rttm"


FORMAT = Rttm
