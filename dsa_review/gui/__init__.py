"""The window. It alone imports Qt, and holds no logic of its own."""
