"""Stochastic optimal control from sampled transitions, after SOCKS (Thorpe and Oishi)."""
