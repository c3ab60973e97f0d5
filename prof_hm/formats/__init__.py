"""Readers and writers. Input is checked here, once."""
