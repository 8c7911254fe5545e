"""Experience from a log, in file order."""

import numpy as np

from qfpga.golden.device import Device
from qfpga.host.agents.tabular.experience import Repeatable, Survey
from qfpga.host.agents.tabular.number_format import WIDEST, guessed_reach, small_reward
from qfpga.host.problems.logs import Log
from qfpga.spec.beats import BeatFlag
from qfpga.spec.errors import QfpgaError
from qfpga.spec.regmap import Source


class Recorded(Repeatable):
    source = Source.RECORDED

    @property
    def log(self) -> Log:
        log = self.agent.task.log
        assert log is not None
        if self.agent.settings.sarsa and log.next_action is None:
            raise QfpgaError(
                f"SARSA needs the action taken next, and {self.agent.problem_name} has no "
                "next_action column; add one, or use --rule q-learning"
            )
        return log

    def survey(self) -> Survey:
        log, settings = self.log, self.agent.settings
        gamma, worst = settings.gamma, min(float(log.reward.min()), 0.0)
        low_start = worst * (1 / (1 - gamma) if gamma < 1 else log.states)
        reach = guessed_reach(float(abs(log.reward).max()), gamma, settings.bits or WIDEST)
        return Survey(
            pairs=int(self.agent.known.sum()),
            budget=len(log) * (settings.passes or 1),
            deterministic=log.deterministic(),
            reach=max(reach, -low_start - worst) if settings.increase_only else reach,
            small_reward=small_reward(log.reward),
            low_start=low_start,
        )

    def make(self, device: Device, updates: int, ahead: int) -> None:
        agent, log = self.agent, self.log
        rows = (agent.updates + ahead - agent.log_start + np.arange(updates)) % len(log)
        beats = np.zeros(updates, agent.config.beat)
        beats["state"], beats["action"] = log.state[rows], log.action[rows]
        beats["observation"] = log.next_state[rows]
        beats["reward"] = agent.format.words(log.reward[rows])
        beats["flags"] = log.terminated[rows] * int(BeatFlag.TERMINATED)
        if log.next_action is not None:
            beats["next_action"] = log.next_action[rows]
            beats["flags"] |= int(BeatFlag.NEXT_ACTION)
        allowed = agent.allowed | (not agent.settings.action_mask)
        beats["mask"] = (allowed @ (1 << np.arange(agent.config.actions)))[beats["observation"]]
        device.feed(beats.tobytes())

    def trip(self) -> tuple[int, float]:
        return 1024, 5e-3

    def next_mark(self, updates: int) -> int:
        # Each point reads the whole table, which must not take longer than the rows between them.
        spacing = max(super().next_mark(0), 16 * self.agent.known.size)
        return (updates // spacing + 1) * spacing

    def measure(self) -> dict[str, float]:
        agent = self.agent
        visited = np.flatnonzero(agent.known.any(axis=1))
        return {"mean_value": float(agent.q_table[visited, agent.policy[visited]].mean())}
