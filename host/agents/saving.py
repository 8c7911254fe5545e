"""A saved agent's folder: `model.npz`, which alone is the agent, and the files that describe it."""

import io
import json
import os
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qfpga.spec.errors import QfpgaError
from qfpga.synth.files import replace_files

FORMAT_VERSION = 1
MODEL = "model.npz"
COMPANIONS = ("report.json", "curve.csv", "curve.png", "policy.csv", "policy.png")

Arrays = dict[str, NDArray[Any]]


def check_folder(folder: Path) -> None:
    """Refuse a folder that can neither be written in nor made."""
    existing = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not existing.is_dir():
        raise QfpgaError(f"cannot save in {folder}: {existing} is a file, not a folder")
    if not os.access(existing, os.W_OK):
        raise QfpgaError(f"cannot save in {folder}: no permission to write in {existing}")


def check_writable(folder: Path) -> list[str]:
    """Refuse a folder in which saving would replace anything but an earlier agent's own files.

    Returns the names of those files.
    """
    check_folder(folder)
    owned = []
    if (folder / MODEL).exists():
        try:
            owned = [MODEL, *read_model(folder)[0]["files"]]
        except QfpgaError as error:
            raise QfpgaError(f"{error}; it will not be replaced, so save elsewhere") from None
    for name in COMPANIONS:
        if os.path.lexists(folder / name) and name not in owned:
            raise QfpgaError(
                f"{folder / name} is not part of a saved agent and will not be replaced; "
                "save in another folder"
            )
    return [name for name in (MODEL, *COMPANIONS) if name in owned]


def write_folder(
    folder: Path, meta: Mapping[str, Any], arrays: Arrays, companions: Mapping[str, bytes]
) -> None:
    """Save an agent, in place of any earlier one."""
    stale = set(check_writable(folder)) - {MODEL, *companions}
    model = io.BytesIO()
    entries: dict[str, Any] = {
        "format_version": np.array(FORMAT_VERSION),
        "meta": np.array(json.dumps({**meta, "files": sorted(companions)})),
    }
    np.savez_compressed(model, allow_pickle=False, **entries, **arrays)
    # In this order, every file present at any moment is one that the model lists as its own.
    replace_files(folder, {MODEL: model.getvalue(), **companions}, remove=stale)


def read_model(folder: Path) -> tuple[dict[str, Any], Arrays]:
    """The description and the arrays in a saved agent's folder, or in its `model.npz`."""
    path = folder if folder.is_file() else folder / MODEL
    if not path.is_file():
        raise QfpgaError(f"{folder} holds no saved agent: there is no {path}")
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            version = int(archive["format_version"])
            if version > FORMAT_VERSION:
                raise QfpgaError(
                    f"{path} was saved by a newer qfpga (format version {version}; this one "
                    f"reads up to {FORMAT_VERSION}); upgrade qfpga"
                )
            arrays = dict(archive)
            meta = json.loads(arrays.pop("meta").item())
            meta["files"] = list(meta["files"])
    except (KeyError, TypeError):
        raise QfpgaError(f"{path} is not a qfpga agent") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, NotImplementedError) as error:
        raise QfpgaError(f"{path} is truncated or damaged ({error})") from None
    return meta, arrays
