"""Reports as the bytes of files."""

import csv
import io
import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

_FORMULA = re.compile(r"[\t\r]|\s*[=+\-@]")
_NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def records_csv(records: Sequence[Mapping[str, Any]]) -> bytes:
    """A column for each key. Text that a spreadsheet would run as a formula gets an apostrophe."""
    text = io.StringIO()
    columns = list(dict.fromkeys(key for record in records for key in record))
    rows = [columns, *([record.get(key, "") for key in columns] for record in records)]
    csv.writer(text).writerows([_as_text(cell) for cell in row] for row in rows)
    return text.getvalue().encode(errors="replace")


def json_bytes(report: Mapping[str, Any]) -> bytes:
    return f"{json.dumps(report, indent=2)}\n".encode()


def png_bytes(figure: Any) -> bytes:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=150)
    return image.getvalue()


def _as_text(cell: Any) -> Any:
    risky = isinstance(cell, str) and _FORMULA.match(cell) and not _NUMBER.fullmatch(cell)
    return f"'{cell}" if risky else cell
