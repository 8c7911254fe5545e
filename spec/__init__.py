"""What model, circuit and driver agree on: configurations, registers, beats and frames."""
