"""Writes the manual's register page: `python -m qfpga.synth.ip.manual docs/registers.md`."""

import sys
from pathlib import Path

from qfpga.spec.cores import CONFIGS
from qfpga.synth.ip.render import render, template


def manual_page() -> str:
    """The map of each core at its default sizes."""
    cores = [
        render("registers.md", config=config(), image={}, name=f"qfpga_{kind}", in_manual=True)
        for kind, config in CONFIGS.items()
    ]
    return template("manual.md").render(cores=cores)


if __name__ == "__main__":
    Path(sys.argv[1]).write_bytes(manual_page().encode())
