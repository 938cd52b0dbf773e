"""Simulated vehicles, autopilots and radio, the SITL launcher and the benchmarks."""
