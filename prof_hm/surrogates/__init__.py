"""Fast stand-ins for the generator. They take points in the unit cube and arrays of bins."""
