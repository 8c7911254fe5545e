"""Verilator, Icarus and the C++ compiler: the user's own, or conda-forge's in the user's cache."""

import asyncio
import os
import re
import shlex
import shutil
import subprocess
import sys
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from qfpga.spec.errors import QfpgaError
from qfpga.synth.cache import cached

# Each is installed alone, when it is first needed: conda-forge has no Icarus for ARM.
_VERILATOR, _ICARUS = "verilator=5.052", "iverilog=13"
# The packages ask for these for wrapper scripts, makefiles and viewers, none of which we use.
_NOT_NEEDED = re.compile(r"perl|python|flex|make|graphviz|tk|(gxx|clang).*")
_OLDEST_VERILATOR = 5.036  # the first that cocotb 2 supports
_OLDEST_ICARUS = 11


@cache
def verilator() -> Path:
    found = _on_path("verilator", "--version", _OLDEST_VERILATOR)
    return found or installed("verilator_bin", [_VERILATOR])


@cache
def iverilog() -> Path:
    """Icarus's compiler. Its runtime, `vvp`, is in the same folder."""
    return _on_path("iverilog", "-V", _OLDEST_ICARUS) or installed("iverilog", [_ICARUS])


def compiler() -> list[str]:
    """The command that compiles C++: `CXX` if that is set."""
    chosen = shlex.split(os.environ.get("CXX", ""))
    for command in [chosen] if chosen else [["g++"], ["clang++"], ["c++"]]:
        if shutil.which(command[0]):
            return command
    raise QfpgaError(
        f"simulating the circuit needs a C++ compiler, and {chosen[0] if chosen else 'g++'} was "
        "not found: install one, or set CXX (`train --backend golden` needs none)"
    )


def _on_path(program: str, flag: str, oldest: float) -> Path | None:
    if path := shutil.which(program):
        banner = subprocess.run([path, flag], capture_output=True, text=True, check=False).stdout
        if (version := re.search(r"\d+\.\d+", banner)) and float(version[0]) >= oldest:
            return Path(path)
    return None


def installed(program: str, packages: Sequence[str]) -> Path:
    """`program` from these conda-forge packages, which the first call installs in the cache."""
    prefix = cached("simulators", packages, lambda folder: asyncio.run(_install(packages, folder)))
    return prefix / "bin" / program


async def _install(packages: Sequence[str], prefix: Path) -> None:
    named = " and ".join(package.replace("=", " ") for package in packages)
    print(f"qfpga: installing {named} in {prefix} (once)", file=sys.stderr)
    try:
        import rattler

        system = rattler.VirtualPackage.detect()
        solution = await rattler.solve(["conda-forge"], packages, virtual_packages=system)
        records = {record.name.normalized: record for record in solution}
        wanted = list(packages)
        chosen = {}
        while wanted:
            name = re.split(r"[ =<>]", wanted.pop())[0]
            if name in records and name not in chosen and not _NOT_NEEDED.fullmatch(name):
                chosen[name] = records[name]
                wanted += records[name].depends
        await rattler.install(
            list(chosen.values()), prefix, cache_dir=prefix / "downloads", show_progress=False
        )
    except Exception as error:  # rattler's errors have no common base
        raise QfpgaError(
            f"cannot install {named} from conda-forge; install it yourself, on PATH: {error}"
        ) from error
    shutil.rmtree(prefix / "downloads")
