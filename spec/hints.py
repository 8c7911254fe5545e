"""Hints in the Verilog that only one synthesizer should act on."""

KEEP_HINT = "qfpga_keep"
"""The attribute of a net or a register that Yosys must not merge into the logic round it.

Our Yosys script turns it into `keep`. Vivado passes over an attribute that it does not know, where
a plain `keep` would hold registers out of its block RAMs and DSPs.
"""
