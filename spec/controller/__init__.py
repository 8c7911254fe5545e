"""What is agreed of the controller: a core behind the ports of a plant's own sensors."""
