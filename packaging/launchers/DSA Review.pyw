"""Opens DSA Review on Windows, which runs a .pyw file without a console. The first start sets it up."""

import sys
from importlib import import_module
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))
sys.argv.insert(1, "launch")
import_module("start").main(sys.argv[1:])
