"""Files in and out: images, each labeling tool's labels, and exported datasets."""
