"""Training, evaluating and running YOLOv8. Only the child process in `worker` imports torch."""
