"""Prints the conformance table: conformance_table.py FOLDER... [--expect BACKEND...]

Each backend's runner has saved its column in one of the folders.
"""

import argparse
import json
import sys
from pathlib import Path

# For each area of rules: the cases that passed, and all of them.
Column = dict[str, list[int]]


def cell(column: Column, area: str) -> str:
    passed, total = column.get(area, [0, 0])
    return f"{'' if passed == total else 'FAIL '}{passed}/{total}"


def draw(columns: dict[str, Column]) -> str:
    areas = sorted({area for column in columns.values() for area in column})
    lines = [f"{heading:10}" for heading in ["Rules", *areas]]
    for backend, column in sorted(columns.items()):
        cells = [backend, *(cell(column, area) for area in areas)]
        width = max(map(len, cells)) + 3
        lines = [line + text.rjust(width) for line, text in zip(lines, cells, strict=True)]
    return "\n".join(lines)


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--expect", nargs="*", default=[], help="fail without these columns")
    options = parser.parse_args()
    columns: dict[str, Column] = {}
    for folder in options.folders:
        for file in folder.glob("*.json"):
            columns |= json.loads(file.read_bytes())
    if columns:
        print(f"\n{draw(columns)}")
    if missing := [backend for backend in options.expect if backend not in columns]:
        sys.exit(f"The conformance table has no column for: {', '.join(missing)}")


if __name__ == "__main__":
    main()
