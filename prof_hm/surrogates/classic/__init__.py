"""Professor's surrogate: an unweighted polynomial per bin, in a file that Professor reads."""
