"""Whole campaigns: design, generate, emulate, match, decide and repeat."""
