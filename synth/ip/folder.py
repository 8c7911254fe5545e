"""Writes generated files, and never over one that the user made or edited."""

from collections.abc import Mapping
from pathlib import Path

from qfpga.spec.errors import QfpgaError
from qfpga.synth.cache import digest
from qfpga.synth.files import replace_files

MANIFEST = ".qfpga-generated"
"""Lists each file that was generated in its folder, with a digest of its contents."""


def check_files(folder: Path, files: Mapping[str, str | bytes], *, force: bool = False) -> None:
    """Refuse a folder in which these files cannot be written, or would replace the user's."""
    lines = _manifest(folder)
    for name, content in files.items():
        path = folder / name
        if path.is_dir() or any(place.is_file() for place in path.parents):
            raise QfpgaError(f"cannot write {path}: a file or a folder is in its way")
        if path.exists() and not force:
            # Text is read as such, so that line ends changed by version control are no edit.
            binary = isinstance(content, bytes)
            held = path.read_bytes() if binary else path.read_text("utf-8", errors="replace")
            if held != content and _entry(name, held) not in lines:
                raise QfpgaError(
                    f"{path} was edited, or is not qfpga's; choose another folder, or use --force"
                )


def write_files(
    folder: Path, files: Mapping[str, str | bytes], *, force: bool = False
) -> list[Path]:
    """All of them or none. `force` replaces edited ones."""
    check_files(folder, files, force=force)
    lines = [line for line in _manifest(folder) if line.partition(" ")[2] not in files]
    lines += [_entry(name, content) for name, content in files.items()]
    contents = {**files, MANIFEST: "".join(f"{line}\n" for line in sorted(lines))}
    encoded = {name: c.encode() if isinstance(c, str) else c for name, c in contents.items()}
    replace_files(folder, encoded)
    return [folder / name for name in files]


def _manifest(folder: Path) -> list[str]:
    path = folder / MANIFEST
    return path.read_text("utf-8", errors="replace").splitlines() if path.exists() else []


def _entry(name: str, content: str | bytes) -> str:
    return f"{digest([content])} {name}"
