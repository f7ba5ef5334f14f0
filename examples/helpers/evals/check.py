"""Tests one function of the helpers.py in the working folder: check.py works|guards NAME [EXPECTED]."""

import runpy
import sys


def passes(test: str, name: str, expected: str = "nan") -> bool:
    function = runpy.run_path("helpers.py")[name]
    if test == "works":
        return abs(function([4, -2, 9, 1]) - float(expected)) < 1e-9
    try:
        function([])
    except ValueError as error:
        return name in str(error)
    return False


if __name__ == "__main__":
    sys.exit(not passes(*sys.argv[1:]))
