"""A simulated city whose air is known everywhere. It serves the demo, and tests what real data cannot."""
