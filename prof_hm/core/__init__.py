"""Values that every layer shares. Nothing here reads a file or prints."""
