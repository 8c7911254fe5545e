"""The export of an agent."""

import json
from typing import Any

from qfpga.host.agents.export.options import split_options
from qfpga.host.agents.export.resizing import Resizing
from qfpga.host.agents.export.units import units_of
from qfpga.host.agents.state import State
from qfpga.host.agents.tabular.state import TabularState
from qfpga.spec.config import CoreConfig
from qfpga.synth.ip.export import Export
from qfpga.synth.ip.ports_file import PortsSource, read_ports


def trained_export(
    state: State,
    deployment: tuple[CoreConfig, dict[str, Any], int],
    ports: PortsSource | None = None,
    **options: Any,
) -> Export:
    """`deployment` is the agent's own, and `options` are the flags of `generate`."""
    config, image, fraction_bits = deployment
    read = None if ports is None else read_ports(ports)
    sizes, baked = split_options(config.kind, read, options)
    unmasked = state.policy_words if isinstance(state, TabularState) else None
    new = Resizing(config, image, units_of(state, fraction_bits), sizes, unmasked)
    for port in (*read.inputs, read.reward) if read else ():
        if (port.low, port.high, port.bins, port.edges) != (None,) * 4:
            new.notes.append(
                f"The agent has its own range and bins, so {port.name}'s are not used."
            )
    return Export(
        config=new.config,
        image=new.image,
        units=new.units,
        ports=read,
        header=(f"An agent for {json.dumps(state.problem)}, after {state.updates:,} updates.",),
        notes=tuple(new.notes),
        autostart=True,
    ).baked(**baked)
