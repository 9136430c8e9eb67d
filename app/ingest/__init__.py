"""Files and feeds in, checked tidy rows out. `reader.read` is the place to start."""
