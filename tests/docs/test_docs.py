"""The pages show code that is compiled and run, and their links lead somewhere."""

import re

import pytest

from pages import PAGES, ROOT

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def squeezed(code):
    return "".join(re.sub(r"#include .*", "", code).split())


@each_page
def test_code_is_quoted_from_a_file_that_the_tests_build(page):
    patterns = (
        "tests/docs/*.cpp",
        "tests/conformance/*.cpp",
        "tests/packaging/*.cpp",
        "tests/packaging/*/CMakeLists.txt",
        "examples/**/*.?pp",
        "examples/**/CMakeLists.txt",
    )
    sources = [squeezed(f.read_text("utf-8")) for pattern in patterns for f in ROOT.glob(pattern)]
    for block in re.findall(r"```(?:cpp|cmake)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        assert any(squeezed(block) in source for source in sources), block


@each_page
def test_links_lead_to_a_file_and_a_heading(page):
    prose = re.sub(r"```.*?```", "", page.read_text("utf-8"), flags=re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w-]", "", h.lower().replace(" ", "-")) for h in headings]
