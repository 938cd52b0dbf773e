"""Training and testing the learned barrier against bad actors, which exist only here, in simulation."""
