"""ArduPilot and PX4 behind one interface."""
