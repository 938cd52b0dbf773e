"""Simulated autopilots that speak MAVLink, with the refusals and time-outs of the real ones."""
