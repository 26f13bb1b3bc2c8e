"""A viewer of one image with layers of boxes."""
