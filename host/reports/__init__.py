"""Notes, pictures and files about an agent or a build."""
