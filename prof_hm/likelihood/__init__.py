"""A model against data: named error terms, and the chi-square and best fit that they give."""
