"""Every setting of either agent. Run as a module, it prints the manual's page of them."""

import dataclasses
from collections.abc import Iterator, Mapping
from typing import Any

from qfpga.host.agents.qhd.settings import QHDSettings
from qfpga.host.agents.settings import flag
from qfpga.host.agents.tabular.settings import TabularSettings


def _declarations() -> Iterator[tuple[str, tuple[str, Mapping[str, Any]]]]:
    tabular, qhd = (
        {field.name: field.metadata for field in dataclasses.fields(settings)}
        for settings in (TabularSettings, QHDSettings)
    )
    for name in tabular | qhd:
        facts = tabular.get(name) or qhd[name]
        agent = "QHD" if name not in tabular else "Tabular" if name not in qhd else ""
        if not agent and facts["usual"] != qhd[name]["usual"]:
            yield name, (agent, {**facts, "usual": f"{facts['usual']}; QHD {qhd[name]['usual']}"})
        else:
            yield name, (agent, facts)


SETTINGS = dict(_declarations())
"""By name: the agent that has it, unless both do, and its declaration."""


def manual_page() -> str:
    lines = [
        "# Settings\n",
        "Each flag of `train` and `sweep` is also a keyword in Python, with `_` for `-`.",
        "[Training](training.md#change-how-it-learns) explains the defaults. `make docs` "
        "writes this page.",
    ]
    for group in "", "Tabular", "QHD":
        lines += [
            f"\n## {group or 'Both agents'}\n",
            "| Flag | Default | Meaning |",
            "|---|---|---|",
        ]
        for name, (agent, facts) in SETTINGS.items():
            usage = " ".join(filter(None, (flag(name), facts["kind"].metavar))).replace("|", "\\|")
            flags = f"`{usage}`" + f", `{facts['off']}`" * bool(facts["off"])
            usual = "" if facts["usual"] is None else facts["usual"]
            lines += [f"| {flags} | {usual} | {facts['doc']} |"] * (agent == group)
    return "\n".join(lines)


if __name__ == "__main__":
    print(manual_page())
