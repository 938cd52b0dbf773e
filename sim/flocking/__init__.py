"""Flocking by future-state maximisation: the full search, its measures, and training the network that mimics it."""
