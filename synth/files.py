"""Writing a set of files so that whatever happens, a folder holds the old set or the new."""

import os
import shutil
import signal
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

_SIGNALS = [each for each in signal.Signals if each.name in ("SIGINT", "SIGTERM", "SIGHUP")]


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C, SIGTERM and a hang-up until the block has ended; then they take effect."""
    caught: dict[int, None] = {}

    def deliver() -> None:
        for number in caught:
            signal.raise_signal(number)

    with ExitStack() as stack:
        stack.callback(deliver)
        # Python runs handlers in the main thread alone, and lets no other thread set them.
        for each in _SIGNALS if threading.current_thread() is threading.main_thread() else ():
            before = signal.signal(each, lambda number, _: caught.setdefault(number))
            stack.callback(signal.signal, each, before)
        yield


def replace_files(folder: Path, files: Mapping[str, bytes], remove: Iterable[str] = ()) -> None:
    """Write `files` and delete those in `remove`: all of it, or after an error none."""
    with uninterrupted(), ExitStack() as undo:
        for each in folder, *((folder / name).parent for name in files):
            _make_folder(each, undo)
        with TemporaryDirectory(dir=folder, prefix=".saving-") as staging:
            moves: dict[Path, Path | None] = {folder / name: None for name in remove}
            for number, (name, content) in enumerate(files.items()):
                moves[folder / name] = staged = Path(staging, f"new{number}")
                with staged.open("wb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
            _move_in(moves, Path(staging))
        undo.pop_all()


def _make_folder(folder: Path, undo: ExitStack) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent, undo)
        folder.mkdir(exist_ok=True)
        undo.callback(folder.rmdir)


def _move_in(moves: Mapping[Path, Path | None], staging: Path) -> None:
    """Put each new file (or none) at its path. The old ones are copied, so none is ever missing."""
    old = {
        path: Path(shutil.copy2(path, staging / f"old{number}", follow_symlinks=False))
        for number, path in enumerate(moves)
        if os.path.lexists(path)
    }
    with ExitStack() as undo:
        for path, new in moves.items():
            _put(path, new)
            undo.callback(_put, path, old.get(path))
        undo.pop_all()


def _put(path: Path, source: Path | None) -> None:
    if source is None:
        path.unlink(missing_ok=True)
    else:
        source.replace(path)
