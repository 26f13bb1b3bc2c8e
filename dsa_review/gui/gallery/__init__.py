"""Many crops at once."""
