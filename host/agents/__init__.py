"""The agents, and the loops that train them."""
