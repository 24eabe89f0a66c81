"""errors.md has an entry for each error code, and quotes warnings that rankwise really gives."""

import re

from pages import ROOT

PAGE = (ROOT / "docs/errors.md").read_text("utf-8")


def test_each_error_code_has_an_entry():
    header = (ROOT / "core/rankwise/base/error.hpp").read_text("utf-8")
    [body] = re.findall(r"enum class ErrorCode.*?\{(.*?)\};", header, re.DOTALL)
    codes = re.findall(r"^ +(\w+)", body, re.MULTILINE)
    assert "missing_ids" in codes
    assert re.findall(r"^### `(\w+)`\n\n\w", PAGE, re.MULTILINE) == codes


def test_each_quoted_warning_is_in_the_source():
    files = [*ROOT.glob("core/**/*.?pp"), *ROOT.glob("python/rankwise/**/*.py")]
    source = "".join(file.read_text("utf-8") for file in files)
    with_literals_joined = re.sub(r'"\n +f?"', "", source)
    quotes = re.findall(r'^\| "(.+?)" \|', PAGE, re.MULTILINE)
    assert quotes
    assert [quote for quote in quotes if quote not in with_literals_joined] == []
