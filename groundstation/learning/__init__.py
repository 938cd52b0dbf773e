"""Learning how a swarm and its vehicles respond, from telemetry alone."""
