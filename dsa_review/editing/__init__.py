"""What the expert does to boxes and rules, and what the window shows while they do it."""
