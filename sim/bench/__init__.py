"""Benchmarks. Each one that `covey bench` names is a module with `run(seed)`."""
