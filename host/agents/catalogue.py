"""Every setting of either agent. Run as a module, it prints the manual's page of them."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from qfpga.host.agents.qhd.settings import QHDSettings
from qfpga.host.agents.settings import Settings, flag
from qfpga.host.agents.tabular.settings import TabularSettings

SETTINGS: dict[str, tuple[str, Mapping[str, Any]]] = {
    field.name: ("" if field.name in Settings.__dataclass_fields__ else agent, field.metadata)
    for agent, settings in (("Tabular", TabularSettings), ("QHD", QHDSettings))
    for field in dataclasses.fields(settings)
}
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
