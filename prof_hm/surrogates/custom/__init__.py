"""A surrogate that the user writes."""
