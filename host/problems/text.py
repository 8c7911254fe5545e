"""What the readers of users' text files share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

from qfpga.spec.errors import QfpgaError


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
