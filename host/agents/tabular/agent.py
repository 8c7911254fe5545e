"""The tabular agent."""

import copy
import dataclasses
from functools import partial
from typing import Any

import numpy as np

from qfpga.golden.problem import Floats, Integers
from qfpga.host.agents.agent import Agent
from qfpga.host.agents.live import Sample
from qfpga.host.agents.recorded import feed_rows
from qfpga.host.agents.run import FEW_STEPS, Experience
from qfpga.host.agents.settings import VALUES
from qfpga.host.agents.tabular import settling
from qfpga.host.agents.tabular.adopting import adopt
from qfpga.host.agents.tabular.averages import Averages, Solution
from qfpga.host.agents.tabular.number_format import NumberFormat, fit_format
from qfpga.host.agents.tabular.on_chip import chip_image, settled
from qfpga.host.agents.tabular.planning import first_state, numberings, settles
from qfpga.host.agents.tabular.policy import TablePolicy
from qfpga.host.agents.tabular.settings import TabularSettings
from qfpga.host.agents.tabular.sources import source_of, why_stepped
from qfpga.host.agents.tabular.state import TabularState
from qfpga.host.agents.tabular.surveys import Survey, survey
from qfpga.host.problems.evaluation import episode_limit
from qfpga.host.problems.observations import Numbering
from qfpga.host.problems.tasks import Task
from qfpga.host.reports.notes import falls_short
from qfpga.spec.numbers import rate_word
from qfpga.spec.regmap import Source
from qfpga.spec.tabular.config import TabularConfig

_BOARD_STRIDE = 1 << 24
_FIELD_EPSILON = 0.05  # training explores far more than a plant in service should
_COPIES = 16  # of an environment that can be copied; they share each trip to the core
_QUIET_VISITS = (
    32  # of each pair with no write, before a table is worth reading to see if it is done
)


class QLearning(Agent[TabularState]):
    """Tabular Q-learning or SARSA, on the circuit. Its arguments are those of `Agent`."""

    settings_type = TabularSettings
    probe_steps = 1_000
    patience = 600.0

    _survey: Survey | None = None
    _policy: tuple[Any, Any, TablePolicy] | None = None

    @property
    def observations(self) -> Numbering:
        """The table's rows: `observations.index(observation)` gives one."""
        return self._state.observations

    @property
    def format(self) -> NumberFormat:
        return self._state.format

    @property
    def q_table(self) -> Floats:
        """The learned values, states x actions. To change them, assign a whole table."""
        q = self.state.q
        q.flags.writeable = False
        return q

    @q_table.setter
    def q_table(self, values: Any) -> None:
        values, state = VALUES.check(values, "q_table"), self.state
        self._run.close()  # the word may have to widen
        settling.assign(state, values, self._survey)
        # If the agent starts afresh once it has seen its plant, it must start from these.
        state.provisional &= state.counters["steps"] < FEW_STEPS
        self._given = dataclasses.replace(self._given, initial_q=values)
        self._evaluations.clear()

    @property
    def policy(self) -> Integers:
        """Each state's greedy action, as a column of `q_table`. Of equals, the first."""
        return np.asarray(self._greedy().table_words.argmax(axis=1))

    def deployment(self) -> tuple[TabularConfig, dict[str, Any], int]:
        state, policy = self.state, self._greedy()
        states, bits, actions = (
            max(state.observations.count, 2),
            state.config.bits,
            state.config.actions,
        )
        config = TabularConfig(
            states=states, actions=actions, bits=bits, outcomes=0, walkers=1, masks=policy.masked
        )
        words = state.image["q"][:states].copy()
        words[: state.observations.count] = state.words if policy.masked else state.policy_words
        image: dict[str, Any] = {
            name: state.image[name] for name in ("gamma", "rule", "random") if name in state.image
        }
        image |= {name: rate_word(state.rate(name)) for name in ("alpha", "epsilon")}
        if "epsilon" not in state.given:
            image["epsilon"] = min(image["epsilon"], rate_word(_FIELD_EPSILON))
        image |= {"q": words, "source": Source.LIVE, "learn": 0}
        image["safe_action"] = int(state.allowed.any(axis=0).argmax())
        return config, image, state.fraction_bits

    def _needs_probe(self, task: Task) -> bool:
        return source_of(task, self._given) == Source.LIVE

    def _new_state(self, task: Task, given: TabularSettings, sample: Sample) -> TabularState:
        settle = settles(given, self._names, source_of(task, given))
        given = dataclasses.replace(given, settle=settle)
        rows, columns = numberings(task, given.bins, sample, self._eval_task)
        self._survey = survey(task, given, rows, columns, sample)
        return first_state(task, given, rows, columns, self._survey, self.backend)

    def _adopt(self, task: Task) -> None:
        self._survey = adopt(self._state, task)

    def _experience(self, task: Task) -> Experience:
        if task.log is not None and self._state.image["source"] != Source.RECORDED:
            self._run.close()  # it has driven a plant since
            self._adopt(task)
        state, settings = self._state, self._state.settings
        source = source_of(task, settings, state.config.outcomes)
        self._last_write = state.updates, state.counters["writes"]
        if source == Source.CHIP and (problem := task.problem):
            # Most of the learning comes early, and how early is not known, so the marks spread out.
            # Each reads the whole table, so a large one gets fewer.
            pairs = int(problem.live.sum()) * problem.actions
            spacing = max(pairs * min(max(pairs // 512, 4), 64), 256)
            tables = partial(chip_image, state, problem)
            found = Experience(source=source, spacing=spacing, growth=0.3, tables=tables)
            if not self.backend.is_serial:
                return found
            # A board makes millions of updates in the time of one look over its line. Only where
            # a run may end early do the marks bear on the result.
            sparing = (
                spacing if problem.deterministic else max((settings.updates or 0) // 4, spacing)
            )
            return dataclasses.replace(found, spacing=sparing, stride=_BOARD_STRIDE)
        if log := self._survey and self._survey.log:
            feed = partial(feed_rows, log, (log.state, log.next_state))
            spacing = max(min(len(log), (settings.updates or 0) // 20), 16 * state.known.size, 256)
            return Experience(source=source, spacing=spacing, growth=0.25, feed=feed)
        copies = settings.envs or (1 if settings.episodes else min(_COPIES, state.config.walkers))
        # Each mark reads the table, and a word takes as long as a step.
        plan = settings.updates or 0
        spacing = max(plan // 40, min(10 * state.known.size, plan // 8), 1_000)
        return self._stepped(task, copies, spacing, 0.15)

    def _greedy(self) -> TablePolicy:
        state = self.state
        if (
            self._policy is None
            or self._policy[0] is not state.image["q"]
            or self._policy[1] is not state.known
        ):
            self._policy = state.image["q"], state.known, TablePolicy(state)
        return self._policy[2]

    def _pass_mark(self) -> bool:
        state, problem = self._state, self.task.problem
        # Over a serial line, reading the table takes far longer than learning it.
        if not self.backend.is_serial or state.image["source"] == Source.LIVE:
            self._add_point()
        if self._last_write[1] != state.counters["writes"] and state.settings.write_filter != "off":
            self._last_write = state.updates, state.counters["writes"]
        quiet = state.updates - self._last_write[0]
        if self.task.log is not None:
            return quiet >= len(self.task.log) and state.settings.write_filter != "off"
        on_chip = problem is not None and state.image["source"] == Source.CHIP
        if (
            not on_chip
            or not problem
            or quiet < _QUIET_VISITS * problem.live.sum() * problem.actions
        ):
            return False
        return problem.deterministic and settled(self.state, problem)

    def _point(self) -> dict[str, float] | None:
        state, task = self.state, self._judge()
        problem = (task or self.task).problem
        if problem is not None and not state.settings.action_mask:
            horizon = episode_limit(problem.time_limit)
            return {
                "mean_return": problem.policy_value(
                    self._greedy().on_states(task or self.task), 1.0, horizon
                )
            }
        if task is not None:
            # The same seed at every point, so that the curve shows the policy and not the luck.
            steps = min((state.settings.updates or 0) // 500, 5_000)
            played = self._play(self._greedy(), 3, state.settings.seed + 2**31, steps)
            return {"mean_return": played.mean_return, "standard_error": played.standard_error}
        if self.task.log is not None:
            return {
                "mean_value": float(
                    self._greedy().table()[state.known.any(axis=1)].max(axis=1).mean()
                )
            }
        return None

    def _add_point(self) -> None:
        if point := self._point():
            curve, updates = self._state.curve, self._state.updates
            curve[:] = [p for p in curve if p["updates"] < updates] + [
                {"updates": updates, **point}
            ]

    def _finish(self, *, whole_plan: bool, judged: bool) -> None:
        state = self._state
        settings, live = state.settings, state.image["source"] == Source.LIVE
        state.supported = None
        solution = self._solve() if judged and not settings.sarsa else None
        state.unbounded = solution is not None and not solution.converged
        if solution and solution.converged:
            if settings.settle and (whole_plan or "settle" in state.given):
                if settling.is_short(state, solution):
                    self._settle(solution)
                state.lost_rewards = 0  # the averages had them all
            elif live and settings.bins is None and falls_short(*settling.judge(state, solution)):
                reach = state.format.limit / 2
                fit_format(state.config.bits, reach, state.small_reward, 0, solution)
            if settings.bins is None or not live:
                state.supported = settling.judge(state, solution)
        if judged and (whole_plan or live):
            self._add_point()
        if whole_plan:
            state.averages = None if live else state.averages

    def _solve(self) -> Solution | None:
        """The best values that the problem's tables, or else the agent's experience, support."""
        state, problem = self._state, self.task.problem
        if self._survey and self._survey.solution:
            return self._survey.solution
        if problem is not None and not state.settings.action_mask:
            return Solution(Averages.of_problem(problem), state.settings.gamma)
        if state.averages is None:
            return None
        earlier = Averages.of_table(state.q, (state.words != 0) & bool(state.plan_start))
        return Solution(earlier.pooled(state.averages, replacing=True), state.settings.gamma)

    def _settle(self, solution: Solution) -> None:
        state = self._state
        if state.settings.bins is None or self._judge() is None:
            settling.settle(state, solution)
            return
        # Bins hide part of the state, so their averages may mislead: the better player stays.
        trial, seed = copy.copy(state), state.settings.seed + 2**30
        settling.settle(trial, solution)
        own, new = (self._play(TablePolicy(each), 100, seed).mean_return for each in (state, trial))
        if new > own:
            settling.settle(state, solution)

    def _findings(self, *, evaluated: bool) -> dict[str, Any]:
        state, task = self._state, self._task
        settings, source = state.settings, state.image["source"]
        host = state.settled_on_host
        found: dict[str, Any] = {
            "states": state.observations.count,
            "settled_on_host": host if host and host["updates"] == state.updates else None,
            "saturations_settled": host["saturations"] if host else 0,
            "lost_rewards": state.lost_rewards,
            "unbounded": state.unbounded,
            "number_format": dataclasses.asdict(state.format) | {"rescales": state.rescales},
        }
        if state.supported:
            found["supported"] = dict(
                zip(("policy_value", "best_value"), state.supported, strict=True)
            )
        if source == Source.CHIP:
            found |= {
                "exploring_starts": settings.exploring_starts,
                "episode_steps": state.image["time_limit"],
            }
        elif source == Source.LIVE and task is not None:
            found["host_stepped_because"] = why_stepped(task, settings, state.config.outcomes)
        elif self._survey and self._survey.solution:
            found["dead_ends"] = int(self._survey.solution.dead_ends.sum())
        if task is not None and (problem := task.problem) is not None:
            found["settled"] = source == Source.CHIP and settled(state, problem)
            found["learned_value"] = float(problem.start @ self._greedy().table().max(axis=1))
        return found
