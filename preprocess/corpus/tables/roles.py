"""What the names of a table's columns say of their roles."""

import re
from collections.abc import Iterable
from dataclasses import replace

from preprocess.corpus.settings import SourceSettings

# For each role, the names that are recognised, the most telling first.
NAMES = {
    "audio": "audio_filepath audio_path audio_file audio_filename wav_filename wav_path wav_file file_path filepath "
    "path file_name filename wav_name audio_name audio wav file fname source youtube_id ytid",
    "id": "id uid utt_id utterance_id clip_id segment_id audiocap_id",
    "text": "text transcript transcription sentence caption normalized_text lyrics",
    "speaker": "speaker speaker_name speaker_id spk spk_id singer client_id",
    "split": "split",
    "offset": "offset audio_start start start_time start_s start_sec start_seconds begin",
    "end": "end end_time end_s end_sec end_seconds stop",
    "duration": "duration duration_s duration_sec duration_seconds",
}
# A column that gets its role by one of these names stays a field too.
RARER_NAMES = {
    "audio": "datei dateiname fichier archivo arquivo ficheiro bestand plik файл "
    "文件 文件名 音频 ファイル ファイル名 파일",
    "text": "wrd words txt transcripts transcriptions sentences texts utt_text raw_text original_text text_original "
    "text_normalized text_tn normalised_text normalized_transcription raw_transcription orthography lyric satz "
    "transkript transkription texte phrase texto frase transcripción transcrição testo tekst текст 文本 文字 内容 "
    "台词 テキスト セリフ 台詞 텍스트 문장",
    "speaker": "speakerid spkid spkr spkr_id speakers spk_name singer_id voice voice_id voice_name talker reader "
    "reader_id narrator actor actor_id sprecher sprecherin locuteur hablante locutor falante parlante spreker диктор "
    "说话人 發音人 发音人 話者 화자",
}
VIDEO_IDS = ("youtube_id", "ytid")
# Elsewhere "channel" may be a microphone's name or a broadcaster. In rows with all of these, it is the one we chose.
_OUR_ROWS = {"id", "source", "offset", "duration", "speaker", "split", "channel"}
_OUR_MANIFEST = {"id", "source", "offset", "duration", "speaker_id", "num_samples", "num_frames"}
_OUR_EXPORT = {"source_name", "source_offset", "num_frames"}
_CLIP_NAMES = ("clip", "clip_name", "utt", "utterance", "recording", "sample", "track", "name", "basename", "key")
_UNITS = {"milliseconds": r"ms|msec|msecs|millis|milliseconds?", "samples": r"samples?"}
_TIMES = {"offset": "start|begin|onset|offset|from", "end": "end|stop|to", "duration": "duration|dur|length"}
_ANY_UNIT = "|".join([*_UNITS.values(), "s|secs?|seconds"])


def normal(name: str) -> str:
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()).strip("_")


def roles_of(names: Iterable[str], settings: SourceSettings) -> dict[str, str]:
    """Role -> column. ``corpus.columns`` wins, and a role that it sets to null has no column."""
    spelt = {normal(name): name for name in reversed(list(names))}
    roles = {role: spelt[normal(x)] for role, x in settings.columns.items() if x and normal(x) in spelt}
    if spelt.keys() >= _OUR_MANIFEST:  # its other columns of paths and times are fields that a corpus brought along
        own = {"audio": "source", "offset": "offset", "duration": "duration"}
        roles = {role: spelt[name] for role, name in own.items() if role not in settings.columns} | roles
        settings = replace(settings, columns={"end": None} | settings.columns)
    elif spelt.keys() >= _OUR_EXPORT:  # its audio is already cut out
        settings = replace(settings, columns={"offset": None, "end": None} | settings.columns)
    elif "onset" in spelt and "offset" not in settings.columns:  # in sound event lists, the offset is the end
        own = {"offset": "onset", "end": "offset"}
        roles = {role: spelt[name] for role, name in own.items() if name in spelt} | roles
    for role, known in NAMES.items():
        if role in settings.columns or role in roles:
            continue
        fitting = known.split()
        if role == "audio":  # as Hugging Face's audiofolder has them
            fitting += [x for x in reversed(spelt) if x.endswith("_file_name")]
        elif role in _TIMES and (role == "offset" or "offset" in roles):
            fitting += [x for x in reversed(spelt) if _is_time(x, role)]
        free = [spelt[x] for x in fitting if x in spelt and spelt[x] not in roles.values()]
        if free:
            roles[role] = free[0]
    ours = spelt.keys() >= _OUR_ROWS and roles.get("audio") == "source"
    if ours and "channel" not in settings.columns and settings.channel is None:
        roles["channel"] = spelt["channel"]
    return roles


def _is_time(name: str, role: str) -> bool:
    """Whether it is a name such as start_ms, begin_time or sample_end."""
    word = _TIMES[role]
    return bool(re.fullmatch(rf"({word})(_time|(_time)?(_in)?_({_ANY_UNIT}))|(samples?|time)_({word})", name))


def is_start_or_end(name: str) -> bool:
    return not roles_of([name], SourceSettings()).keys().isdisjoint({"offset", "end"})


def unit_in(name: str) -> str | None:
    """The unit other than seconds that a column's name states."""
    words = normal(name).split("_")
    return next((unit for unit, known in _UNITS.items() if any(re.fullmatch(known, x) for x in words)), None)


def naming_audio(names: list[str], settings: SourceSettings) -> SourceSettings:
    """A table with no audio column, as in "id,text", names its clips' files in its id column or its first."""
    roles = roles_of(names, settings)
    if "audio" in roles or "audio" in settings.columns or len(names) < 2 or not names[0]:
        return settings
    is_beside_labels = names[0] not in roles.values() and ("text" in roles or "speaker" in roles)
    if "id" in roles:
        return with_column(settings, "audio", roles["id"])
    if normal(names[0]) in _CLIP_NAMES or is_beside_labels:
        return with_column(settings, "audio", names[0])
    return settings


def with_column(settings: SourceSettings, role: str, name: str) -> SourceSettings:
    return replace(settings, columns={**settings.columns, role: name})


def is_known(name: str) -> bool:
    """Whether it is the name of any role's column."""
    return any(normal(name) in known.split() for known in (*NAMES.values(), *RARER_NAMES.values()))
