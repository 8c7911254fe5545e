"""What switches in a simulated core: our evidence on power."""

import re
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from qfpga.sim.compiled import Simulator
from qfpga.spec.config import CoreConfig
from qfpga.synth.export import core_verilog

_READ_PORT = re.compile(r"if \(.*\) \w+_data <= \w+\[")


@dataclass(frozen=True)
class Activity:
    """`toggles` has the changes of each module's flip-flops, the RAMs' contents aside.

    `ram_reads` counts the clocks in which a block RAM's read port was enabled, over all of them.
    """

    toggles: dict[str, int]
    ram_reads: int

    def within(self, module: str) -> int:
        return sum(count for name, count in self.toggles.items() if module in name.split("."))


def activity(config: CoreConfig, simulator: Simulator, work: Callable[[], object]) -> Activity:
    """What `work` causes in a simulator of `config` that was opened with `toggles`."""
    with tempfile.TemporaryDirectory() as folder:
        counts = Path(folder) / "counts.dat"
        simulator.write_toggles(counts)
        work()
        simulator.write_toggles(counts)
        points = counts.read_text(encoding="utf-8").splitlines()[1:]
    source = core_verilog(config).splitlines()
    toggles: dict[str, int] = {}
    reads = 0
    for point in points:
        text, _, count = point.removeprefix("C '").rpartition("' ")
        fields = dict(field.split("\x02", 1) for field in text.split("\x01")[1:])
        if fields["f"] != "core.v" or not int(count):
            continue
        line, module = source[int(fields["l"]) - 1], fields["h"]
        if fields["page"].startswith("v_toggle"):
            if re.search(r"\breg\b", line):
                toggles[module] = toggles.get(module, 0) + int(count)
        elif fields["o"] == "if" and _READ_PORT.search(line) and "age_table" not in module:
            reads += int(count)
    return Activity(toggles, reads)
