"""The QHD agent."""
