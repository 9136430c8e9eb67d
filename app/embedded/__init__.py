"""The private PostGIS and Redis, and the supervisor of `airgrid serve`."""
