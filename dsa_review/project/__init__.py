"""A project on disk, and the open project: its edits, undo, queues and datasets."""
