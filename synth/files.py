"""Writing a set of files so that none is ever seen half written."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory


def replace_files(folder: Path, files: Mapping[str, bytes], remove: Iterable[str] = ()) -> None:
    """Every file is complete on disk before the first one takes its place, and any is removed."""
    folder.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder, prefix=".saving-") as staging:
        for number, (name, content) in enumerate(files.items()):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with Path(staging, str(number)).open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
        for name in remove:
            (folder / name).unlink(missing_ok=True)
        for number, name in enumerate(files):
            Path(staging, str(number)).replace(folder / name)
