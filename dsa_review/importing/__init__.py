"""Reading images and labels into a new project, and taking in what changes later."""
