"""The tables of docs/migrating.md, and which of their lines have a test."""

import re

from pages import ROOT


def tables():
    """For each heading, the cells of each line below its table's head."""
    page = (ROOT / "docs/migrating.md").read_text("utf-8")
    found = {}
    for heading, body in re.findall(r"^##+ ([^\n]+)\n(.*?)(?=^##|\Z)", page, re.M | re.S):
        lines = re.findall(r"^\|(.*)\|$", body, re.M)[2:]
        if lines:
            found[heading] = [[cell.strip() for cell in line.split("|")] for line in lines]
    return found


def code_in(cell):
    return re.findall(r"`([^`]+)`", cell)


class Checklist:
    """`@checklist("first cell")` marks a function as the test of that line."""

    def __init__(self, *headings):
        self.headings, self.tests = headings, {}

    def __call__(self, first_cell):
        def mark(test):
            self.tests[first_cell] = test
            return test

        return mark

    def lines_on_page(self):
        return sorted(line[0] for heading in self.headings for line in tables()[heading])
