"""One build's figures, all from one Verilog file: area, clock, and the rate counted on it."""

from collections.abc import Iterable
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import asdict
from typing import Any

from qfpga.host.studies.executors import open_executor
from qfpga.host.studies.throughput import count_throughput
from qfpga.sim.simulators import compiler
from qfpga.spec.config import CoreConfig
from qfpga.spec.parts import DEFAULT_PART, find_7_series
from qfpga.synth.estimate import estimate
from qfpga.synth.export import core_verilog, default_name
from qfpga.synth.paper import paper_row
from qfpga.synth.vivado import implement, vivado_program


def synthesize(
    config: CoreConfig,
    *,
    part: str = DEFAULT_PART,
    updates: int | None = None,
    paths: int = 0,
    modules: bool = False,
    vivado: bool = False,
    clock_mhz: float | None = None,
) -> dict[str, Any]:
    """What `qfpga synth --json` prints; docs/synthesis.md lists the keys."""
    chip = find_7_series(part)
    # A missing tool is reported now, not after minutes of the others' work.
    if vivado:
        vivado_program()
    if updates != 0:
        compiler()
    verilog = core_verilog(config)
    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(estimate, verilog, default_name(config))
        counted = count_throughput(config, updates) if updates != 0 else None
        estimated = job.result()

    area, fmax, rate_mhz = estimated.area, estimated.fmax_mhz, estimated.throughput_mhz
    report: dict[str, Any] = {"core": config.kind, "config": asdict(config), "source": "estimate"}
    report["critical_path"] = [step._asdict() for step in estimated.paths[0].steps]
    cautious, cautious_rate = estimated.cautious_mhz, estimated.cautious_throughput_mhz
    if vivado:
        routed = implement(
            config, round(fmax * chip.speed) if clock_mhz is None else clock_mhz, part
        )
        area = routed.area
        fmax = rate_mhz = cautious = cautious_rate = routed.fmax_mhz
        report |= {"source": "vivado", "power_w": routed.power_w, "reports": str(routed.folder)}
        report["critical_path"] = [{"signal": name} for name in routed.critical_path]
    used = asdict(area)
    report |= used | {
        "part": chip.name,
        "fits": not chip.shortfall(used),
        "shares": chip.shares(used),
    }
    report |= {"fmax_mhz": round(fmax, 1), "cautious_mhz": round(cautious, 1)}
    if counted:
        report |= asdict(counted) | {
            "updates_per_clock": counted.updates_per_clock,
            "cycles_per_update": 1 / counted.updates_per_clock,
            "rate_mhz": round(rate_mhz, 1),
            "updates_per_second": round(counted.updates_per_clock * rate_mhz * 1e6),
            "cautious_updates_per_second": round(counted.updates_per_clock * cautious_rate * 1e6),
        }
    row = paper_row(config)
    report["paper"] = row and asdict(row)
    if paths:
        report["paths"] = [str(path) for path in estimated.paths[:paths]]
        report["cautious_paths"] = [str(path) for path in estimated.cautious_paths[:paths]]
    if modules:
        report["modules"] = {name: asdict(part) for name, part in estimated.modules().items()}
    return report


def synthesize_all(
    configs: Iterable[CoreConfig], executor: Executor | None = None, **options: Any
) -> list[dict[str, Any]]:
    """`synthesize` for each configuration, on `executor`'s workers or else on local processes."""
    with nullcontext(executor) if executor else open_executor(None) as workers:
        jobs = [workers.submit(synthesize, config, **options) for config in configs]
        try:
            return [job.result() for job in jobs]
        finally:
            for job in jobs:
                job.cancel()
