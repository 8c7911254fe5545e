"""Many runs at once: sweeps, the tutorial and rates."""
