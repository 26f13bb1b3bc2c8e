"""The open project: its file, its history, its snapshots and its queues."""
