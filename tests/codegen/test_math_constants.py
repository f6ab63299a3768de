"""The vector math's constants are those that their script derives."""

import subprocess
import sys
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]


def test_the_committed_header_is_current():
    script = CHECKOUT / "tools" / "math_constants" / "derive.py"
    derived = subprocess.run([sys.executable, script], capture_output=True, text=True, check=True)
    header = CHECKOUT / "include" / "libdispatch" / "internal" / "math_constants.h"
    assert derived.stdout == header.read_text()
