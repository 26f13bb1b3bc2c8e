"""The pages that take files in and give them out: new project, labelers, problems and export."""
