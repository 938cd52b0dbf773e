"""The ground station and the `covey` command."""
