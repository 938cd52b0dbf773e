"""Frames, their sealing and transport, and who has heard whom."""
