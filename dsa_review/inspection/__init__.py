"""Inspecting a lot: a model's boxes on a folder of images, kept, corrected and counted."""
