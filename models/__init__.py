"""Arrays in, arrays out: no database, no HTTP, no GIS library."""
