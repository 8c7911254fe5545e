"""Generate a controller that knows nothing yet, and simulate it in a loop with a radio link."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from qfpga.sim.icarus import run_icarus

HERE = Path(__file__).parent

# Every value starts at 8, the most that a rate can be worth, so that every rate gets tried.
GENERATE = """generate tabular --ports ports.toml --name rate --actions 4
    --alpha 0.25 --gamma 0.5 --epsilon 0.02 --seed 1 --initial-q 8"""

with TemporaryDirectory() as folder:
    command = [sys.executable, "-m", "qfpga", *GENERATE.split(), "--out", folder]
    subprocess.run(command, check=True, cwd=HERE, stdout=subprocess.DEVNULL)
    files = Path(folder, "rate_controller.v"), HERE / "link_tb.v"
    print(run_icarus({file.name: file.read_text() for file in files}, "link_tb"), end="")
