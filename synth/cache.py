"""Build products in the user's cache folder, each made once, whole or not at all."""

import hashlib
import json
import os
import shutil
import subprocess
import zlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import platformdirs

from qfpga.spec.errors import QfpgaError

_CONTENTS = "done"
_BLOCK_BYTES = 1 << 20


def cache_root() -> Path:
    return Path(os.environ.get("QFPGA_CACHE") or platformdirs.user_cache_dir("qfpga")).absolute()


def digest(parts: Iterable[str | bytes]) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return hashed.hexdigest()[:24]


def cached(kind: str, key: Iterable[str | bytes], build: Callable[[Path], object]) -> Path:
    """The folder that `build` filled for this key. Other processes wait for the one that builds.

    It is built in place, since installed programs record their own path. A list of checksums,
    written last, tells a whole folder from an interrupted or damaged one, which is built again.
    """
    folder = cache_root() / kind / digest(key)
    if _is_whole(folder):
        return folder
    from filelock import FileLock  # imports asyncio, which a cache hit can do without

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not _is_whole(folder):
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                build(folder)
                paths = (path for path in folder.rglob("*") if not path.is_dir())
                contents = {str(path.relative_to(folder)): _checksum(path) for path in paths}
                (folder / _CONTENTS).write_text(json.dumps(contents), encoding="utf-8")
    except OSError as error:
        raise QfpgaError(
            f"cannot build in {folder.parent} (set QFPGA_CACHE to move the cache): {error}"
        ) from error
    return folder


def _is_whole(folder: Path) -> bool:
    try:
        contents = json.loads((folder / _CONTENTS).read_bytes())
        return all(_checksum(folder / name) == found for name, found in contents.items())
    except (OSError, ValueError, AttributeError):
        return False


def _checksum(path: Path) -> str:
    """Of a link's target, or of a file's length, contents and right to run."""
    if path.is_symlink():
        return str(path.readlink())
    crc, status = 0, path.stat()
    with path.open("rb") as file:
        while block := file.read(_BLOCK_BYTES):
            crc = zlib.crc32(block, crc)
    return f"{status.st_size} {crc:08x} {status.st_mode & 0o100:o}"


def run_tool(
    name: str,
    command: Sequence[str | Path],
    folder: Path,
    environment: Mapping[str, str] | None = None,
) -> str:
    """Run a program in `folder` and return what it printed; a failure quotes its first error."""
    result = subprocess.run(
        command,
        cwd=folder,
        env={**os.environ, **(environment or {})},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        check=False,
    )
    if result.returncode:
        log = folder / f"{name}.failed.log"
        log.write_text(result.stdout, encoding="utf-8")
        lines = result.stdout.splitlines() or [f"exit status {result.returncode}"]
        complaints = (line for line in lines if "error" in line.lower() or "%Warning" in line)
        raise QfpgaError(f"{name} failed: {next(complaints, lines[-1]).strip()} (see {log})")
    return result.stdout
