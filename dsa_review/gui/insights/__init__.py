"""The Insights page: how the labelers differ."""
