"""Agents that look for the best arm, however much reward they lose while they look."""
