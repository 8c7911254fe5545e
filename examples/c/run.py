"""Compile corridor.c with a generated header, and run it against the simulated core."""

import os
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from qfpga.sim.compiled import core_library
from qfpga.spec.tabular.config import TabularConfig
from qfpga.synth.ip import generate

with TemporaryDirectory() as name:
    folder = Path(name)
    generate(TabularConfig(states=8, walkers=4), folder)
    library = core_library((folder / "qfpga_tabular.v").read_text(), "qfpga_tabular")
    source, program = Path(__file__).with_name("corridor.c"), folder / "corridor"
    flags = ["-std=c99", "-Wall", "-Wextra", "-Werror", "-I", name]
    subprocess.run([os.environ.get("CC", "cc"), *flags, source, library, "-o", program], check=True)
    subprocess.run([program], check=True)
