"""What a drone wants to do. Nothing here has to be trusted."""
