"""Writes generated files, and never over one that the user made or edited."""

from collections.abc import Mapping
from pathlib import Path

from qfpga.spec.errors import QfpgaError
from qfpga.synth.cache import digest
from qfpga.synth.files import replace_files

MANIFEST = ".qfpga-generated"
"""Lists each file that was generated in its folder, with a digest of its contents."""


def write_files(folder: Path, files: Mapping[str, str], *, force: bool = False) -> list[Path]:
    """Every file is complete before the first takes its place. `force` replaces edited ones."""
    manifest = folder / MANIFEST
    lines = manifest.read_text(encoding="utf-8").splitlines() if manifest.exists() else []
    entries = {name: f"{digest([text])} {name}" for name, text in files.items()}
    for name, entry in entries.items():
        path = folder / name
        if path.is_dir() or any(place.is_file() for place in path.parents):
            raise QfpgaError(f"cannot write {path}: a file or a folder is in its way")
        if path.exists() and not force:
            # Read as text, so that line ends changed by version control do not count as an edit.
            found = f"{digest([path.read_text(encoding='utf-8', errors='replace')])} {name}"
            if found != entry and found not in lines:
                raise QfpgaError(
                    f"{path} was edited, or is not qfpga's; choose another folder, or use --force"
                )
    others = [line for line in lines if line.partition(" ")[2] not in files]
    texts = {
        **files,
        MANIFEST: "".join(f"{line}\n" for line in sorted([*others, *entries.values()])),
    }
    replace_files(folder, {name: text.encode() for name, text in texts.items()})
    return [folder / name for name in files]
