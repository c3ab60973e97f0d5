"""Where to run the generator next: over ranges, or in what a history match has left."""
