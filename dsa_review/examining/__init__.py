"""What the pixels say about each box, and about the places that nobody marked."""
