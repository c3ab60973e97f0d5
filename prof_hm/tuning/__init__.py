"""The best fit, its uncertainty, and the eigentunes that carry that uncertainty."""
