"""The tabular agent: its settings, its number format and its three kinds of experience."""
