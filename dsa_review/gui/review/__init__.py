"""The Review page: see the labels, answer the queues and correct boxes."""
