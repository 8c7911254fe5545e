"""The NumPy reference: arithmetic, random bits and both learners, without a clock."""
