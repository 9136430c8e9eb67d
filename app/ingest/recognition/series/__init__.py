"""Which columns hold the values, and what the heading says of each. `shapes.find` is the place to start."""
