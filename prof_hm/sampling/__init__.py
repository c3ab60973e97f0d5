"""Points from a region or a density, volumes and modes. Nothing here knows of histograms."""
