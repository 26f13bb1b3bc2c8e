"""A reader per labeling tool. Each turns one file into records, and leaves the checking to `collect`."""
