"""`make coverage`: how much of each core's exported Verilog the cocotb benches reach.

With `-v`, it lists what they miss.
"""

import os
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path
from unittest.mock import patch

from qfpga.sim.runner import COVERAGE, run_bench
from qfpga.spec.qhd.config import QHDConfig
from qfpga.spec.tabular.config import TabularConfig
from qfpga.synth.export import core_verilog

LINE_FLOOR = 0.95

# Small, with odd sizes, and with the optional blocks in.
OPTIONS = {"palette": 4, "best_value": True, "mixed": True}
BUILDS = [
    TabularConfig(states=3, actions=3, bits=11, outcomes=2, walkers=9, masks=True, **OPTIONS),
    QHDConfig(dim=65, inputs=3, actions=3, lanes=3, buffer=5, walkers=3, masks=True, target=True),
]


def counts(config):
    """Verilator's count of each coverage point, summed over the benches."""
    totals = Counter()
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, {COVERAGE: folder}):
        for bench in config.kind, "bus":
            module = f"qfpga.sim.benches.{bench}"
            run_bench(module, config, quiet=True)
        for path in Path(folder).iterdir():
            for line in path.read_text(encoding="utf-8").splitlines()[1:]:
                point, _, count = line.removeprefix("C '").rpartition("' ")
                totals[point] += int(count)
    return totals


def reached(totals):
    """Whether each line and each toggle was reached. A line needs every branch that is on it."""
    points = Counter()
    for point, count in totals.items():
        fields = dict(field.split("\x02", 1) for field in point.split("\x01")[1:])
        points[
            fields["page"].startswith("v_toggle"), int(fields["l"]), fields["n"], fields["o"]
        ] += count
    result = {"line": defaultdict(lambda: True), "toggle": {}}
    for (toggle, line, _, what), count in points.items():
        if toggle:
            result["toggle"][line, what] = count > 0
        else:
            result["line"][line] &= count > 0
    return result


def main(arguments):
    shares = []
    for config in BUILDS:
        result = reached(counts(config))
        for kind, points in result.items():
            hit = sum(points.values())
            print(f"{config.kind}: {hit:,} of {len(points):,} {kind}s ({hit / len(points):.1%})")
        shares.append(sum(result["line"].values()) / len(result["line"]))
        if "-v" in arguments:
            source = core_verilog(config).splitlines()
            for line in sorted(line for line, hit in result["line"].items() if not hit):
                print(f"  {line}: {source[line - 1].strip()}")
    if min(shares) < LINE_FLOOR:
        print(f"line coverage is under its floor of {LINE_FLOOR:.0%}")
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
