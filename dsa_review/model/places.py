"""The names of what lies in a project's folder."""

PROJECT_FILE = "project.dsareview"
MEASUREMENTS_FILE = "measurements.sqlite"
RUNS_FOLDER = "runs"
INSPECTIONS_FOLDER = ".inspections"
"""In the runs folder."""
KEPT_WITH_THE_PROJECT = (RUNS_FOLDER, MEASUREMENTS_FILE)
PACK_SUFFIX = ".dsapack"
