"""Text in Verilog comments."""

import re
import textwrap


def comment(text: str) -> str:
    """Any text as Verilog comment lines; nothing in it can end the comment or steer a tool."""
    lines = re.sub(r"[^\n -~]|[`\\]", "?", text).splitlines()
    parts = (part for line in lines for part in textwrap.wrap(line, 96) or [""])
    return "".join(f"//| {part}".rstrip() + "\n" for part in parts)
