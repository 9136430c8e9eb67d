"""A result out as GeoJSON, COG, tile, CSV or NetCDF."""
