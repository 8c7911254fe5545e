"""Runs cocotb benches on exported Verilog, unedited, and fails when one of their tests does."""

import json
import os
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from unittest.mock import patch
from xml.etree import ElementTree

from cocotb_tools import config as cocotb_config
from cocotb_tools.runner import get_runner
from find_libpython import find_libpython

from qfpga.sim.icarus import compile_icarus
from qfpga.sim.simulators import iverilog
from qfpga.sim.verilator import verilate
from qfpga.spec.config import CoreConfig
from qfpga.spec.errors import QfpgaError
from qfpga.spec.regmap import Image
from qfpga.synth.export import core_verilog, default_name

SIMULATORS = ("verilator", "icarus")
PARAMETERS = "QFPGA_BENCH_PARAMETERS"
COVERAGE = "QFPGA_COVERAGE"
"""Names a folder in which each run under Verilator leaves its line and toggle counts."""


def run_bench(
    module: str,
    config: CoreConfig,
    simulator: str = "verilator",
    *,
    image: Image | None = None,
    autostart: bool = False,
    **options: Any,
) -> list[str]:
    """`run_cocotb` on the core that `qfpga generate` writes for `config`."""
    top = default_name(config)
    sources = {f"{top}.v": core_verilog(config, image, autostart=autostart)}
    return run_cocotb(module, sources, top, simulator, **options)


def run_cocotb(
    module: str,
    sources: Mapping[str, str],
    top: str,
    simulator: str = "verilator",
    *,
    tests: str | None = None,
    parameters: Mapping[str, object] | None = None,
    seed: int = 0,
    waveform: Path | None = None,
    quiet: bool = False,
) -> list[str]:
    """Run the tests of the importable `module` that match the regular expression `tests`.

    Returns the names of those that passed; it is an error if any fails or none runs. The bench
    reads `parameters` with `harness.parameters()`.
    Under Verilator, `waveform` gets a VCD. `quiet` shows the log only if something went wrong.
    """
    if not (os.environ.get("LIBPYTHON_LOC") or find_libpython()):
        raise QfpgaError(
            f"cocotb needs Python as a shared library, and {sys.executable} has none: install "
            "libpython (on Debian, python3-dev), or name it with LIBPYTHON_LOC"
        )
    coverage = os.environ.get(COVERAGE) if simulator == "verilator" else None
    environment = {PARAMETERS: json.dumps(parameters or {})}
    arguments = []
    if simulator == "verilator":
        options = ["--coverage-line", "--coverage-toggle"] if coverage else []
        if waveform:
            waveform.write_bytes(b"")  # Verilator says nothing if it cannot write there
            options.append("--trace")
            arguments = ["--trace", "--trace-file", str(waveform.absolute())]
        program = _verilated(sources, top, options)
    else:
        program = compile_icarus(sources, top)
        environment["PATH"] = f"{iverilog().parent}{os.pathsep}{os.environ['PATH']}"

    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, environment):
        # With this set, the runner exits the process in place of returning its results.
        os.environ.pop("PYTEST_CURRENT_TEST", None)
        log, results = Path(folder, "log"), Path(folder, "results.xml")
        try:
            get_runner(simulator).test(
                module,
                top,
                hdl_toplevel_lang="verilog",
                test_filter=tests,
                test_args=arguments,
                seed=seed,
                build_dir=program.parent,
                test_dir=folder,
                results_xml=str(results),
                log_file=log if quiet else None,
            )
            passed = _passed(results)
        except RuntimeError as error:
            if quiet:
                sys.stderr.write(log.read_text(encoding="utf-8", errors="replace"))
            raise QfpgaError(f"{module} failed under {simulator}: {error}") from error
        if coverage:
            counts = Path(folder, "coverage.dat").read_bytes()
            Path(coverage, f"{program.parent.name}.{Path(folder).name}.dat").write_bytes(counts)
    return passed


def _passed(results: Path) -> list[str]:
    """cocotb's exit status does not tell of a failed test; only this file does."""
    cases = ElementTree.parse(results).iter("testcase") if results.exists() else []
    outcomes = {case.attrib["name"]: {child.tag for child in case} for case in cases}
    if failed := [name for name, tags in outcomes.items() if tags & {"failure", "error"}]:
        raise RuntimeError(", ".join(failed))
    if not (passed := [name for name, tags in outcomes.items() if "skipped" not in tags]):
        raise RuntimeError("it ran no test")
    return passed


def _verilated(sources: Mapping[str, str], top: str, options: list[str]) -> Path:
    # Only the top's signals are open to the bench: no back door, and a faster model.
    ports = f'`verilator_config\npublic_flat_rw -module "{top}" -var "*"\n'
    libraries = cocotb_config.libs_dir
    return verilate(
        {"ports.vlt": ports, **sources},
        top,
        cocotb_config.share_dir / "lib" / "verilator" / "verilator.cpp",
        options=["--vpi", "--timescale", "1ns/1ps", *options],
        link=[f"-Wl,-rpath,{libraries}", f"-L{libraries}", "-lcocotbvpi_verilator"],
        optimise="-O0",  # Python sets a bench's pace, so the compiler's time is the one to save
    )
