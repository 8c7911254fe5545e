"""The host side: problems, agents, reports and studies."""
