"""Correction rules: what they are, what they do, and how the product finds them."""
