"""History matching: the region of parameters that the data cannot rule out."""
