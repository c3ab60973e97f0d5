"""Apprentice's approximations, which are read and never written."""
