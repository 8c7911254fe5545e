"""From an agent, or from sizes alone, to what `generate` writes."""
