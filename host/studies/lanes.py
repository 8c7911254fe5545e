"""Several on-chip agents at once, one to each of a core's independent learners (its lanes)."""

import dataclasses
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

from qfpga.device.driver import Driver
from qfpga.golden.device import Device
from qfpga.host.agents.agent import Agent
from qfpga.spec.errors import QfpgaError
from qfpga.spec.regmap import Image


class _Shared:
    """A core whose lanes start their runs together, once each that is still at work has asked."""

    def __init__(self, core: Driver, lanes: int) -> None:
        self.core, self.turn, self._working = core, threading.Condition(), lanes
        self._asked: dict[int, int] = {}

    def run(self, lane: int, updates: int) -> None:
        with self.turn:
            self._asked[lane] = updates
            self._run_if_ready()
            self.turn.wait_for(lambda: lane not in self._asked)

    def leave(self) -> None:
        with self.turn:
            self._working -= 1
            self._run_if_ready()

    def _run_if_ready(self) -> None:
        if len(self._asked) >= self._working:
            asked, self._asked = self._asked, {}
            self.turn.notify_all()
            for updates in set(asked.values()):
                self.core.run_lanes(updates, [lane for lane in asked if asked[lane] == updates])


class _Lane(Device):
    def __init__(self, shared: _Shared, lane: int) -> None:
        self._shared, self._lane = shared, lane
        self.config, self.regmap = shared.core.config, shared.core.regmap

    def write(self, image: Image) -> None:
        self._call("write", image)

    def read(self, *names: str) -> dict[str, Any]:
        return self._call("read", *names)

    def counters(self) -> dict[str, int]:
        return self._call("counters")

    def feed(self, beats: bytes) -> bytes:
        return self._call("feed", beats)

    def run(self, updates: int) -> None:
        self._shared.run(self._lane, updates)

    def _call(self, method: str, *arguments: Any) -> Any:
        with self._shared.turn:
            self._shared.core.select(self._lane)
            return getattr(self._shared.core, method)(*arguments)


def learn_in_lanes(agents: Sequence[Agent[Any]], lanes: int) -> None:
    """Call `learn()` on each of these new agents of one problem, each with a lane as its device."""
    backend, stop = agents[0].backend, threading.Event()
    with closing(backend.open(dataclasses.replace(agents[0].config, lanes=lanes))) as core:
        assert isinstance(core, Driver)
        if core.config.agents < lanes:
            raise QfpgaError(
                f"the core on {backend.name} has {core.config.agents} lanes, not {lanes}"
            )
        shared = _Shared(core, len(agents))

        def learn(lane: int) -> None:
            try:
                agents[lane].backend.device = _Lane(shared, lane)
                agents[lane].learn(callback=lambda _: not stop.is_set())
            finally:
                shared.leave()

        with ThreadPoolExecutor(len(agents)) as threads:
            try:
                list(threads.map(learn, range(len(agents))))
            finally:
                stop.set()
