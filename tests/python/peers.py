"""Packages that only a few tests need. They go into the cache folder, beside the environment."""

import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def installed(*pins):
    """Installs these versions once, without their dependencies, and puts them on the path."""
    folder = Path(sys.prefix).parent / f"peers-{'+'.join(pins)}"
    if not folder.exists():
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            target = Path(scratch, "packages")
            install = [sys.executable, "-m", "pip", "install", "--quiet", "--no-deps"]
            subprocess.run([*install, "--target", target, *pins], check=True)
            with suppress(OSError):  # Another run was quicker.
                target.rename(folder)
    sys.path.append(str(folder))
    try:
        yield
    finally:
        sys.path.remove(str(folder))
