"""What users bring: environments, arrays, maps and logs."""
