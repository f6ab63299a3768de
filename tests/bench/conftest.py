import sys
from pathlib import Path

# Last, since tests/conformance has a `compare` too.
sys.path.append(str(Path(__file__).parents[2] / "bench"))
