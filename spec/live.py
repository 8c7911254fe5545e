"""The registers of the live loop, which both cores have."""

from qfpga.spec.regmap import Access, Register


def walker_bits(walkers: int) -> int:
    return max((walkers - 1).bit_length(), 1)


def turn_registers(walkers: int, *, live: bool = True) -> list[Register]:
    """`last_live_walker`, which only a core with a `live` loop has, and `walker`."""
    bits = walker_bits(walkers)
    return [
        Register(
            "last_live_walker",
            bits,
            Access.SETTING,
            "The number of outside environments whose live beats take turns, less one.",
            below=walkers,
            present=live,
        ),
        Register("walker", bits, Access.STATE, "Whose turn is next.", below=walkers),
    ]


def safe_action_register(actions: int, *, live: bool = True) -> Register:
    return Register(
        "safe_action",
        (actions - 1).bit_length(),
        Access.SETTING,
        "The answer to a bad beat; if the beat's mask forbids it, the first allowed action is.",
        below=actions,
        present=live,
    )
