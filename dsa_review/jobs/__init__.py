"""Starting workers, handing them tasks and following their progress."""
