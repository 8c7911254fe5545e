"""What is agreed of the tabular core."""
