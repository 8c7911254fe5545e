"""Saved agents of format version 1, as today's states.

That format has no checksum, so every value is checked for its type on the way.
"""

from collections import Counter
from typing import Any

import numpy as np

from qfpga.golden.problem import Layout, Problem
from qfpga.host.agents.qhd.scaling import Features
from qfpga.host.agents.qhd.settings import TUTORIAL_RULE, QHDSettings
from qfpga.host.agents.qhd.state import QHDState
from qfpga.host.agents.saving import Arrays
from qfpga.host.agents.settings import whole
from qfpga.host.agents.state import State
from qfpga.host.agents.tabular.settings import TabularSettings
from qfpga.host.agents.tabular.state import TabularState
from qfpga.host.problems.observations import Numbering
from qfpga.spec.cores import CONFIGS, register_map
from qfpga.spec.regmap import Source

_PROBLEM: dict[str, Any] = {
    "probability": float,
    "next_state": np.int64,
    "reward": float,
    "terminated": bool,
    "start": float,
}


def migrate(meta: dict[str, Any], arrays: Arrays) -> State:
    own, source = meta["state"], meta["source"]
    tables = {n.removeprefix("words_"): v for n, v in arrays.items() if n.startswith("words_")}
    common = {
        "config": CONFIGS[meta["kind"]](**meta["config"]),
        "image": meta["registers"] | tables,
        "fraction_bits": whole(own["fraction_bits"], "fraction_bits", -1_000, 1_023),
        "given": () if own["may_stop_early"] else ("updates",),
        "problem": str(meta["problem"]),
        "source": source
        and {"problem": str(source["problem"]), "env_args": {**source["env_args"]}},
        "counters": Counter({name: whole(count, name) for name, count in meta["counters"].items()}),
        "rescales": whole(own["rescales"], "rescales"),
        "curve": [_point(point) for point in meta["curve"]],
    }
    given = {name: value for name, value in own["settings"].items() if value is not None}
    state = (_tabular if meta["kind"] == "tabular" else _qhd)(own, arrays, given, common)
    state.marked = 0.0, state.counters["episodes"], state.updates
    return state


def _numbering(form: dict[str, Any]) -> Numbering:
    numbering = Numbering(form)
    if numbering.indices(numbering.labels(0)):
        raise ValueError("its names disagree")
    return numbering


def _point(point: dict[str, Any]) -> dict[str, float]:
    return {n: v + 0 for n, v in point.items()} | {"updates": whole(point["updates"], "updates")}


def _tabular(
    own: dict[str, Any], arrays: Arrays, given: dict[str, Any], common: dict[str, Any]
) -> State:
    recorded = common["image"]["source"] == Source.RECORDED
    state = TabularState(
        **common,
        # A log is now learned until it settles, unless its passes were counted out.
        settings=TabularSettings.of(given | {"settle": recorded and "passes" not in given}),
        observations=_numbering(own["observations"]),
        actions=_numbering(own["actions"]),
        known=arrays["known"].astype(bool),
        small_reward=float(own["small_reward"]),
        largest_reward=float(own["small_reward"]),
        plan_start=whole(own["log_start"], "log_start"),
        log_start=own["log_start"],
    )
    state.counters["steps"] = state.updates
    state.given += ("passes",) * ("passes" in given)
    shape = state.observations.count, state.actions.count
    if not np.array_equal(arrays["q"], state.q) or not shape == state.known.shape == state.q.shape:
        raise ValueError("its tables disagree")
    if facts := own.get("problem"):
        layout = facts["layout"] and Layout(
            tuple(facts["layout"]["rows"]), tuple(map(tuple, facts["layout"]["moves"]))
        )
        saved: dict[str, Any] = {n: arrays[f"problem_{n}"].astype(k) for n, k in _PROBLEM.items()}
        limit = facts["time_limit"]
        state.tables = Problem(**saved, time_limit=limit, layout=layout)
        sizes = {table.shape[:2] for name, table in saved.items() if name != "start"}
        if sizes != {shape} or len("".join(layout.rows) if layout else state.q) != shape[0]:
            raise ValueError("its problem has another size than its table")
        Problem.from_outcomes(**saved, time_limit=limit)  # for its checks
        state.own_tables = bool(layout) or state.problem == "arrays"
    return state


def _qhd(
    own: dict[str, Any], arrays: Arrays, given: dict[str, Any], common: dict[str, Any]
) -> State:
    config, features = common["config"], Features(own["features"])
    given |= {name: arrays[name] for name in ("centre", "scale")}
    common["given"] += ("episodes",) if "episodes" in given else ()
    if "updates" not in given:
        common["given"] = tuple(name for name in common["given"] if name != "updates")
        given["updates"] = 100_000 * max(given["batch"], 1)
    for name in "alpha", "epsilon":
        given.setdefault(f"{name}_floor", given[name])
    given |= TUTORIAL_RULE
    rule = {"share": 0, "extra_steps": 0, "leak_period": 0}
    common["image"] = register_map(config).reset_image(rule | common["image"])
    state = QHDState(
        **common,
        settings=QHDSettings.of(given),
        features=features,
        actions=Numbering({"low": int(own["first_action"]), "size": config.actions}),
        largest_reward=float(own["largest_reward"]),
        lost_rewards=whole(own["lost_rewards"], "lost_rewards"),
        held_inputs=arrays["held_inputs"].astype(np.int64),
        floating=bool(own["floating"]),
        # Only the returns were kept.
        episodes=[{"return": float(r), "steps": 0, "updates": 0} for r in arrays["returns"]],
    )
    state.counters["steps"] = whole(own["steps"], "steps")
    if own["best_point"]:
        state.best_point, state.best_model = _point(own["best_point"]), arrays["best_model"]
        state.best_fraction_bits = whole(own["best_fraction_bits"], "fraction_bits", -1_000, 1_023)
    sizes = {len(given["centre"]), len(given["scale"]), len(state.held_inputs), features.count}
    if sizes != {config.inputs} or arrays["best_model"].shape != state.image["model"].shape:
        raise ValueError("its arrays disagree")
    return state
