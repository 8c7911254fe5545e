"""A saved agent's folder: `model.npz`, which alone is the agent, and the files that describe it."""

import dataclasses
import hashlib
import io
import json
import os
import zipfile
import zlib
from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from qfpga.host.agents.state import State
from qfpga.spec.errors import QfpgaError
from qfpga.synth.files import replace_files

FORMAT_VERSION = 2
MODEL = "model.npz"
COMPANIONS = ("report.json", "curve.csv", "curve.png", "episodes.csv", "policy.csv", "policy.png")

Arrays = dict[str, NDArray[Any]]
Folder = str | os.PathLike[str]

_EPISODE = ("return", "steps", "updates", "episodes")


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
            owned = [MODEL, *read_model(folder)[1]["files"]]
        except QfpgaError as error:
            raise QfpgaError(f"{error}; it will not be replaced, so save elsewhere") from None
    for name in COMPANIONS:
        if os.path.lexists(folder / name) and name not in owned:
            raise QfpgaError(
                f"{folder / name} is not part of a saved agent and will not be replaced; "
                "save in another folder"
            )
    return [name for name in (MODEL, *COMPANIONS) if name in owned]


def write_folder(folder: Path, state: State, companions: Mapping[str, bytes]) -> None:
    """Save an agent, in place of any earlier one."""
    stale = set(check_writable(folder)) - {MODEL, *companions}
    arrays = state.extra_arrays()
    rows = [[episode.get(name, 0) for name in _EPISODE] for episode in state.episodes]
    arrays["episodes"] = np.array(rows, float).reshape(-1, len(_EPISODE))
    meta = _pack(dataclasses.replace(state, episodes=[]), "", arrays)
    meta |= {"kind": state.config.kind, "files": sorted(companions)}
    entries: dict[str, Any] = dict(sorted(arrays.items())) | {"meta": np.array(json.dumps(meta))}
    model = io.BytesIO()
    np.savez_compressed(
        model,
        format_version=np.array(FORMAT_VERSION),
        checksum=np.array(_checksum(entries)),
        **entries,
    )
    replace_files(folder, {MODEL: model.getvalue(), **companions}, remove=stale)


def read_model(folder: Path) -> tuple[int, dict[str, Any], Arrays]:
    """The format version, description and arrays in an agent's folder, or in its `model.npz`."""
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
            arrays = {n: archive[n] for n in archive if n not in ("format_version", "checksum")}
            if version != 1 and archive["checksum"] != _checksum(arrays):
                raise ValueError("its checksum does not match, as after an edit")
            meta = json.loads(arrays.pop("meta").item())
            meta["files"] = list(meta["files"])
    except (KeyError, TypeError, AttributeError):
        raise QfpgaError(f"{path} is not a qfpga agent") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError) as error:
        raise QfpgaError(f"{path} is truncated or damaged ({error})") from None
    return version, meta, arrays


def unpack_state(meta: Mapping[str, Any], arrays: Arrays, classes: Mapping[str, type]) -> State:
    """The state that `write_folder` saved. It is made of `classes` and plain values alone."""

    def unpack(value: Any) -> Any:
        if isinstance(value, list):
            return [unpack(item) for item in value]
        if not isinstance(value, dict):
            return value
        items = {name: unpack(item) for name, item in value.items()}
        if "$array" in items:
            return arrays[items["$array"]]
        if "$tuple" in items:
            return tuple(items["$tuple"])
        return classes[items.pop("$class")](**items) if "$class" in items else items

    state: State = unpack({n: item for n, item in meta.items() if n not in ("kind", "files")})
    state.counters = Counter(state.counters)
    state.episodes = [
        {"return": total, "steps": steps if n else int(steps), "updates": int(updates)}
        | ({"episodes": int(n)} if n else {})
        for total, steps, updates, n in arrays["episodes"].tolist()
    ]
    return state


def _pack(value: Any, path: str, arrays: Arrays) -> Any:
    """`value` in JSON's types, with its arrays put in `arrays` under names made from `path`."""
    if isinstance(value, np.ndarray):
        name = path[1:].replace("image_", "words_", 1)
        arrays[name] = value
        return {"$array": name}
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"$class": type(value).__name__, **_pack(fields, path, arrays)}
    if isinstance(value, Mapping):
        items = sorted(value.items()) if path in ("_image", "_counters") else value.items()
        return {name: _pack(item, f"{path}_{name}", arrays) for name, item in items}
    if isinstance(value, list | tuple):
        packed = [_pack(item, path, arrays) for item in value]
        return packed if isinstance(value, list) else {"$tuple": packed}
    return value.item() if isinstance(value, np.generic) else value


def _checksum(arrays: Mapping[str, NDArray[Any]]) -> str:
    hashed = hashlib.sha256()
    for name, array in sorted(arrays.items()):
        hashed.update(f"{name}{array.dtype.str}{array.shape}".encode() + array.tobytes())
    return hashed.hexdigest()
