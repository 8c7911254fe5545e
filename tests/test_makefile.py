"""What make would run for its variables."""

import os
import shlex
import subprocess
from pathlib import Path

import pytest


def commands(*arguments):
    environment = {"PATH": os.environ["PATH"], "BITS": "64"}  # a stray variable, not a size
    printed = subprocess.check_output(
        ["make", "--dry-run", *arguments], cwd=Path(__file__).parents[1], env=environment, text=True
    )
    lines = [line.partition(" -m qfpga ")[2] for line in printed.splitlines()]
    return [shlex.join(shlex.split(line)) for line in lines if line]


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["synth"], ["synth tabular", "synth qhd"]),
        (["synth", "STATES=8", "BITS=9", "JSON=1"], ["synth tabular --states 8 --bits 9 --json"]),
        (["verilog", "DIM=64", "OUT=a b"], ["generate qhd --dim 64 --out 'a b'"]),
        (
            ["sim", "CORE=tabular", "WAVES=a b.vcd", "PROBLEM=my map.txt", "SIZES=--masks"],
            [
                "verify tabular --masks --waveform 'a b.vcd'",
                "train 'my map.txt' --agent tabular --backend sim",
            ],
        ),
    ],
)
def test_variables_reach_the_commands(arguments, expected):
    assert commands(*arguments) == expected
