"""The names of what lies in a project's folder."""

PROJECT_FILE = "project.dsareview"
RUNS_FOLDER = "runs"
