"""A release's files are never edited, removed or added to."""

from hashlib import sha256
from pathlib import Path

HERE = Path(__file__).parent


def test_the_files_are_those_of_the_list():
    lines = (HERE / "SHA256SUMS").read_text().splitlines()
    listed = {name: digest for digest, name in map(str.split, lines)}
    found = {
        path.relative_to(HERE).as_posix(): sha256(path.read_bytes()).hexdigest()
        for path in HERE.glob("[0-9]*/**/*")
        if path.is_file() and "__pycache__" not in path.parts
    }
    assert found == listed, "Restore the file, and change the library instead. See README.md."
