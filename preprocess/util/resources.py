"""Where the bundled configuration, recipes and sample corpus are, in a checkout and in a wheel."""

from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]
# An editable install also holds a frozen copy in _data; the checkout's own files must win.
_IS_CHECKOUT = (_PACKAGE.parent / "pyproject.toml").is_file() and (_PACKAGE.parent / "recipes").is_dir()
_ROOT = _PACKAGE.parent if _IS_CHECKOUT else _PACKAGE / "_data"

CONF = _ROOT / "conf"
RECIPES = _ROOT / "recipes"
SAMPLE = _ROOT / "egs" / "sample"
