"""Rational functions without poles in the box, weighted by the MC errors, with a variance."""
