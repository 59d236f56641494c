import pytest

from preprocess import PreprocessError
from preprocess.util.yaml_file import read_yaml

NAMES = ["007", "08", "19_198", "1_0.5", "0x1F", "0o7", "2024-05-01", "4:00:00", "no", "on", "=", ".inf"]
VALUES = {"7": 7, "-3": -3, "0": 0, "7.0": 7.0, "1e-5": 1e-5, ".5": 0.5, "true": True, "~": None, "'7'": "7"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_only_plain_numbers_become_numbers(tmp_path, encoding):
    expected = {name: name for name in NAMES} | VALUES
    lines = "".join(f"- {text}\r\n" for text in expected)
    (tmp_path / "a.yaml").write_bytes(f"007: é\r\nvalues:\r\n{lines}".encode(encoding))
    assert repr(read_yaml(tmp_path / "a.yaml")) == repr({"007": "é", "values": list(expected.values())})


def test_a_key_may_replace_one_that_was_merged_in(tmp_path):
    (tmp_path / "a.yaml").write_text("a: &a {x: 1, y: 2}\nb: {<<: *a, y: 3}")
    assert read_yaml(tmp_path / "a.yaml")["b"] == {"x": 1, "y": 3}


@pytest.mark.parametrize(
    "content", [b"", b"- a", b"a: [", b"a:\n\tb: 1", b"a: \xe9", b"a: !!python/name:len", b"a: 1\na: 2"]
)
def test_what_holds_no_settings_is_refused_by_name(tmp_path, content):
    (tmp_path / "a.yaml").write_bytes(content)
    with pytest.raises(PreprocessError, match=r"a\.yaml"):
        read_yaml(tmp_path / "a.yaml")
