"""Build products in the user's cache folder, each made once, whole or not at all."""

import hashlib
import os
import shutil
import subprocess
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

import platformdirs

from qfpga.spec.errors import QfpgaError

_DONE = "done"


def cache_root() -> Path:
    return Path(os.environ.get("QFPGA_CACHE") or platformdirs.user_cache_dir("qfpga")).absolute()


def digest(parts: Iterable[str | bytes]) -> str:
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(hashlib.sha256(part.encode() if isinstance(part, str) else part).digest())
    return hashed.hexdigest()[:24]


def cached(kind: str, key: Iterable[str | bytes], build: Callable[[Path], object]) -> Path:
    """The folder that `build` filled for this key. Other processes wait for the one that builds.

    It is built in place, since installed programs record their own path; a marker written last
    tells a finished folder from an interrupted one.
    """
    folder = cache_root() / kind / digest(key)
    if (folder / _DONE).exists():
        return folder
    from filelock import FileLock  # imports asyncio, which a cache hit can do without

    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(folder.with_suffix(".lock")):
            if not (folder / _DONE).exists():
                shutil.rmtree(folder, ignore_errors=True)
                folder.mkdir()
                build(folder)
                (folder / _DONE).touch()
    except OSError as error:
        raise QfpgaError(
            f"cannot build in {folder.parent} (set QFPGA_CACHE to move the cache): {error}"
        ) from error
    return folder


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
