"""What a drone may do. docs/safety.md gives the argument."""
