"""The installer, which runs as root on a drone. It travels with each request, and needs only Python's own library."""
