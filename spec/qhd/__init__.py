"""What is agreed of the QHD core."""
