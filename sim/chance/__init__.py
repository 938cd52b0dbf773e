"""Flights drawn from a seed, to attack the promise: a fleet, its faults, and an operator who means harm."""
