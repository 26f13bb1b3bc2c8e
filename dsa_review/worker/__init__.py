"""The child process. It alone imports torch and Ultralytics, so a crash in either spares the review."""
