"""Many simulated flights: what to fly, where to fly it, what came of it."""
