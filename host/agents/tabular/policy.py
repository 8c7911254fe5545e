"""A table's greedy policy."""

from functools import cached_property
from typing import Any

import numpy as np

from qfpga.golden.problem import Floats, Integers
from qfpga.host.agents.policy import Greedy, Plane, check_axes
from qfpga.host.agents.tabular.state import TabularState
from qfpga.spec.regmap import Source


class TablePolicy(Greedy):
    def __init__(self, state: TabularState) -> None:
        # A log's unseen pairs lose by their word, so only a live agent needs masks.
        masked = state.settings.action_mask and state.image["source"] != Source.RECORDED
        super().__init__(state.actions, state.scale, masked=masked)
        self.table_words, self._least = state.policy_words, state.least
        self._rows, self._under_masks = (
            state.observations,
            state.words if masked else self.table_words,
        )

    def words(self, observation: Any, *, masked: bool = False) -> Integers:
        return (self._under_masks if masked else self.table_words)[self._rows.indices(observation)]

    def action(self, observation: Any) -> int:
        return self._actions[self._rows.index(observation)]

    def table(self) -> Floats:
        return np.where(self.table_words == self._least, -np.inf, self.table_words / self.scale)

    def plane(self, axes: tuple[int, int], at: Any) -> Plane | None:
        """Without `at`, the slice in which most was learned."""
        sizes = tuple(self._rows.sizes)
        if len(sizes) < 2:
            return None
        check_axes(axes, len(sizes))
        q, members = (
            np.moveaxis(table.reshape(*sizes, -1), axes, (0, 1)).reshape(
                sizes[axes[0]], sizes[axes[1]], -1, table.shape[1]
            )
            for table in (self.table(), np.asarray(self._rows.members(), float))
        )
        if at is None:
            chosen = np.count_nonzero(q.max(axis=3), axis=(0, 1)).argmax()
        else:
            place = np.unravel_index(self._rows.index(at), sizes)
            others = [k for k in range(len(sizes)) if k not in axes]
            chosen = np.ravel_multi_index(
                [0, *(place[k] for k in others)], [1, *(sizes[k] for k in others)]
            )
        return members[:, 0, 0, axes[0]], members[0, :, 0, axes[1]], q[:, :, chosen]

    @cached_property
    def _actions(self) -> list[int]:
        return list(self.table_words.argmax(axis=1).tolist())
