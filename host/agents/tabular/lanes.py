"""Several on-chip agents at once, one to a lane."""

import dataclasses
from collections.abc import Sequence
from contextlib import closing
from typing import Any

from qfpga.device.driver import Driver
from qfpga.golden.tabular.floating import FloatTabularModel
from qfpga.host.agents.tabular.agent import QLearning
from qfpga.host.agents.tabular.on_chip import OnChip
from qfpga.spec.errors import QfpgaError

_LONGEST_RUN = 1 << 30  # within the `budget` register


def runs_on_chip(agent: Any) -> bool:
    return isinstance(agent, QLearning) and isinstance(agent.experience(), OnChip)


def learn_in_lanes(agents: Sequence[QLearning], lanes: int) -> None:
    """Do for each of these new agents of one problem exactly what its own `learn()` would."""
    backend = agents[0].backend
    if backend.name in ("golden", "float"):
        # A model is one lane, and lanes share nothing.
        for agent in agents:
            agent.learn()
        return
    config = dataclasses.replace(agents[0].config, lanes=lanes)
    with closing(backend.open(config, FloatTabularModel)) as core:
        assert isinstance(core, Driver)
        if core.config.agents < lanes:
            raise QfpgaError(
                f"the core on {backend.name} has {core.config.agents} lanes, not {lanes}"
            )
        running = {
            lane: OnChip(agent) for lane, agent in enumerate(agents) if agent.planned_updates
        }
        for lane, experience in running.items():
            core.select(lane)
            experience.agent.give_to(core)
        made = 0
        while running:
            # The problem alone sets the marks, so every lane has the same ones.
            mark = next(iter(running.values())).next_mark(made)
            ends = (experience.agent.planned_updates for experience in running.values())
            count = min(mark, made + _LONGEST_RUN, *ends) - made
            core.run_lanes(count, running)
            made += count
            for lane, experience in list(running.items()):
                core.select(lane)
                experience.keep(core, count)
                agent = experience.agent
                if (made == mark and agent.pass_mark(experience)) or made == agent.planned_updates:
                    del running[lane]
