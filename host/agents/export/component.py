"""A controller for the user's own Amaranth design."""

import logging
from os import PathLike
from typing import Any

from qfpga.hdl.controller.streams import StreamController
from qfpga.host.agents.agent import Agent
from qfpga.host.agents.export.trained import trained_export
from qfpga.host.agents.export.untrained import untrained_export
from qfpga.host.agents.loading import load
from qfpga.spec.cores import CONFIGS
from qfpga.synth.ip.ports_file import PortsSource


class Controller(StreamController):
    """The controller of `generate --ports`, with an `amaranth.lib.stream` at each end.

    `i.payload` has a field for each input, `reward`, `terminated` and `truncated`. `o.payload` has
    `action`, `saturated` and `bad_input`. With the `plant_clock` option, both streams and `learn`
    are in the domain `plant`, which must be reset whenever `sync` is.

    Args:
        agent: An agent, the folder of a saved one, or "tabular" or "qhd" for an untrained core.
        ports: A ports file, or its tables as a dict.
        **options: The flags of `generate`, with `_` for `-`.
    """

    def __init__(
        self, agent: Agent[Any] | str | PathLike[str], ports: PortsSource, **options: Any
    ) -> None:
        if isinstance(agent, str) and agent in CONFIGS:
            export = untrained_export(agent, ports, **options)
        else:
            agent = agent if isinstance(agent, Agent) else load(agent)
            export = trained_export(agent.state, agent.deployment(), ports, **options)
        for note in export.notes:
            logging.getLogger("qfpga").warning("note: %s", note)
        assert export.controller
        super().__init__(export.controller, export.image)
