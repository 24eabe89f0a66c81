"""A user can copy any C++ example, since it needs only what an install has."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
SOURCES = sorted(EXAMPLES.rglob("*.[ch]pp"))
# The table under "Linking", and the conformance kit.
PUBLIC_HEADERS = {
    *re.findall(r"^\| `<(rankwise/\S+)>`", (ROOT / "docs/install.md").read_text(), re.MULTILINE),
    "rankwise/conformance.hpp",
}


def private_uses(source):
    headers = re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', source, re.MULTILINE)
    ours = [header for header in headers if "rankwise/" in header or ".." in header]
    return [h for h in ours if h not in PUBLIC_HEADERS] + re.findall(r"\bdetail::|::detail", source)


@pytest.mark.parametrize("file", SOURCES, ids=lambda file: str(file.relative_to(EXAMPLES)))
def test_an_example_uses_public_headers_and_names_only(file):
    assert private_uses(file.read_text()) == []


def test_private_uses_are_found():
    assert SOURCES
    source = '#include <rankwise/torch.hpp>\n#include "rankwise/base/text.hpp"\ndetail::concat();'
    assert private_uses(source) == ["rankwise/base/text.hpp", "detail::"]
