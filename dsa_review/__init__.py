"""DSA Review: merge several people's defect boxes into one dataset, and train on it."""

__version__ = "0.1.0"
