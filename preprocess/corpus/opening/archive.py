"""A tar or zip file that holds a folder's corpus, as a tree."""

from collections.abc import Iterator

from preprocess.corpus.files.path import Path
from preprocess.corpus.files.tree import Tree, is_plain_name
from preprocess.corpus.files.walk import entries, is_audio_name, is_hidden, is_read_by_formats, is_text_name
from preprocess.corpus.item import Item
from preprocess.corpus.packed.member_groups import ambiguity, key_of
from preprocess.errors import ClipError, CorpusError
from preprocess.io.containers import SEPARATOR, suffix_of
from preprocess.io.member import Contents, without_number

MAX_TEXT = 2 << 30  # bytes of all text files in one archive


class Archive(Tree):
    def __init__(self, contents: Contents, names: list[str]) -> None:
        file = contents.source.rpartition("/")[2]
        super().__init__(contents.source + SEPARATOR, file[: -len(suffix_of(file))])
        self.source, self.damage = contents.source, contents.problem
        self.repeated = list(_with_repeated_names(contents))
        texts = list(filter(is_read_by_formats, names))
        if sum(map(contents.size_of, texts)) > MAX_TEXT:
            raise CorpusError(
                f"The text files in {self.source} claim over {MAX_TEXT >> 30} GB, the limit. If it is sound, unpack "
                "it and give the folder."
            )
        for name in names:
            self.add(name)
        for name in texts:  # in the archive's order, which in a bucket downloads each block once
            try:
                text = contents.read(name, MAX_TEXT)
                self.keep_text(name, len(text), [text])
            except ClipError:  # whoever needs it is then told that it cannot be read
                self.damaged.add(f"{self.top}/{name}")

    def packed_folder(self) -> Path:
        """The top, or the one folder in it if that is no speaker's."""
        top = Path(self.top, self)
        folders, files = entries(top)
        if files or len(folders) != 1:
            return top
        inner = top / folders[0]
        return inner if inner.name == top.name or entries(inner)[0] else top

    def with_ambiguities(self, items: Iterator[Item]) -> Iterator[Item]:
        """A folder has room for one file of a name, and nothing tells which of them a text is meant for."""
        problems = {self.prefix + without_number(name): ambiguity(self.source, name) for name in self.repeated}
        for item in items:
            item.problem = problems.get(item.source, item.problem)
            yield item

    def further_copies(self) -> Iterator[Item]:
        """A reject for each member after the first of its name, which is all that the folder lists."""
        for name in self.repeated:
            if name != without_number(name) and not name.startswith(f"1{SEPARATOR}"):
                yield Item(self.prefix + name, name, problem=ambiguity(self.source, name))


def archive_at(source: str) -> Archive | None:
    """None for one of WebDataset's shards, and if a member has a name that no file can have. Raises ``OSError``."""
    with Contents(source) as contents:
        names = [name for name in contents.names if not is_hidden(name) and not contents.is_folder(name)]
        is_folder = _is_packed_folder(source, names) and all(map(is_plain_name, names))
        return Archive(contents, names) if is_folder else None


def _is_packed_folder(source: str, names: list[str]) -> bool:
    """Otherwise its clips bring their own fields."""
    keys = {key_of(name) for name in names if is_audio_name(name)}
    if suffix_of(source) == ".zip" or not keys:
        return bool(keys)
    if not {f"{key}.json" for key in keys}.isdisjoint(names):
        return False
    has_listing = any(is_text_name(name.rpartition("/")[2]) and key_of(name) not in keys for name in names)
    return has_listing or any("/" in key for key in keys)


def _with_repeated_names(contents: Contents) -> Iterator[str]:
    """The audio members whose own name, or whose text's, is used twice."""
    keys = set(map(key_of, contents.repeated))
    if keys:
        for name in contents.in_order():
            if is_audio_name(name) and key_of(name) in keys and not is_hidden(without_number(name)):
                yield name
