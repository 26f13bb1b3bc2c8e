import sys
from pathlib import Path

# The scripts import each other as neighbours, the way they are run.
sys.path.append(str(Path(__file__).parents[2] / "packaging"))
