"""Building datasets from a project, and writing them out."""
