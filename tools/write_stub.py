"""Writes the stub of rankwise._core to the file that is named."""

import importlib.util
import runpy
import sys

if __name__ == "__main__":
    # Running the package would wrap the binding's methods, and hide their signatures from nanobind.
    package = importlib.util.find_spec("rankwise")
    assert package is not None
    sys.modules["rankwise"] = importlib.util.module_from_spec(package)
    sys.argv[1:] = ["-q", "-m", "rankwise._core", "-o", sys.argv[1]]
    runpy.run_module("nanobind.stubgen", run_name="__main__")
