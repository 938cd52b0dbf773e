"""What flies on each drone. Everything here is SI, in the site frame: north, east, down."""
