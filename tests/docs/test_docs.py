"""The pages show code that is compiled and run."""

import re

import pytest

from pages import PAGES, ROOT, blocks

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def squeezed(code):
    return "".join(re.sub(r"#include .*", "", code).split())


def test_the_recipes_python_is_quoted_from_the_examples():
    def bare(code):
        return squeezed(re.sub(r"  # .*", "", code))

    sources = [bare(file.read_text("utf-8")) for file in ROOT.glob("examples/python/*.py")]
    for block in blocks(ROOT / "docs/recipes.md"):
        assert any(bare(block) in source for source in sources), block


@each_page
def test_code_is_quoted_from_a_file_that_the_tests_build(page):
    patterns = (
        "tests/docs/*.cpp",
        "tests/conformance/*.cpp",
        "tests/packaging/*.cpp",
        "tests/packaging/*/CMakeLists.txt",
        "examples/**/*.?pp",
        "examples/c/*.c",
        "tests/c/*.c*",
        "examples/**/CMakeLists.txt",
    )
    sources = [squeezed(f.read_text("utf-8")) for pattern in patterns for f in ROOT.glob(pattern)]
    for block in re.findall(r"```(?:c|cpp|cmake)\n(.*?)```", page.read_text("utf-8"), re.DOTALL):
        assert any(squeezed(block) in source for source in sources), block
