"""The public data sets that some tests and benchmarks read. They are not part of the project."""

import os
from pathlib import Path

import pytest

DATA = Path(os.environ.get("DSA_REVIEW_DATA", Path(__file__).resolve().parents[2] / "shared" / "data"))


def shared(name):
    """The path of one data set. Skips the test where it is absent."""
    if not (DATA / name).exists():
        pytest.skip(f"{name} is not in {DATA}: set DSA_REVIEW_DATA")
    return DATA / name
