"""What the readers of users' text share."""

import re
import unicodedata
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TextIO

from qfpga.spec.errors import QfpgaError

NUMBER = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")

_WHOLE = re.compile(r"[-+]?\d{1,99}")
_TYPE_NAMES = re.compile(r",?\s*dtype=[\w.]+|\b(np\.\w+|array|tensor)(?=\()")
_PUNCTUATION = str.maketrans("[](){},;|\n\t\N{MINUS SIGN}", " " * 11 + "-")


def line_error(path: Path, line: int, cause: str) -> QfpgaError:
    return QfpgaError(f"{path}, line {line}: {cause}")


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Open a UTF-8 file, with or without a byte-order mark."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            yield file
    except UnicodeDecodeError:
        raise QfpgaError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise QfpgaError(f"cannot read {path}: {error.strerror}") from None


def shown(value: Any) -> str:
    """A user's value, short enough for a one-line message."""
    text = " ".join(repr(value).split())
    return text if len(text) <= 60 else text[:57] + "..."


def clean(cell: str) -> str:
    return " ".join(unicodedata.normalize("NFC", cell).replace("\N{MINUS SIGN}", "-").split())


def bare_numbers(text: str) -> str:
    """Vectors as Python, NumPy or a spreadsheet prints them, as numbers between spaces."""
    if any(sign in text for sign in ("np.", "array", "tensor")):
        text = _TYPE_NAMES.sub("", text)
    if ";" in text:
        text = text.replace(",", ".")
    for word, digit in ("np.True_", "1"), ("np.False_", "0"), ("True", "1"), ("False", "0"):
        text = text.replace(word, digit)
    return text.translate(_PUNCTUATION)


def meaning(cell: str) -> str | float | tuple[float, ...]:
    """The number or vector that a cell spells, with whole numbers exact; or else its name."""
    text = clean(cell)
    if _WHOLE.fullmatch(text):
        return int(text)
    if NUMBER.fullmatch(text):
        number = float(text.replace(",", "."))
        return int(number) if number.is_integer() else number
    # With neither brackets nor a decimal point, "12 7" is as likely to be a name.
    if text.endswith((")", "]", "}")) or "." in text:
        parts = bare_numbers(text).split()
        if parts and parts != [text] and all(map(NUMBER.fullmatch, parts)):
            return tuple(int(n) if n.is_integer() else n for n in map(float, parts))
    return text
