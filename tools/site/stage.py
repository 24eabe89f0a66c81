"""Writes the pages that Sphinx reads into FOLDER/source: stage.py FOLDER.

They keep the repository's layout, so a relative link means the same on the site as on a git host.
"""

import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from markdown_it import MarkdownIt

import header_reference
import python_reference

ROOT = Path(__file__).resolve().parents[2]
FRONT = ROOT / "README.md"
CONTENTS = ROOT / "docs/index.md"
IMAGES = {".png", ".svg"}
LEXERS = {
    **dict.fromkeys([".cpp", ".hpp", ".cu"], "cpp"),
    **dict.fromkeys([".c", ".h"], "c"),
    **dict.fromkeys([".py", ".pyi"], "python"),
    **dict.fromkeys([".cmake", "CMakeLists.txt"], "cmake"),
    **{".json": "json", ".sh": "bash", ".toml": "toml", ".yml": "yaml"},
}


def toctree(entries: list[str], caption: str = "") -> str:
    options = [":hidden:", f":caption: {caption}"] if caption else [":maxdepth: 1"]
    return "\n".join(["", "```{toctree}", *options, *entries, "```", ""])


def navigation(pages: list[Path]) -> str:
    """The sidebar has a group for each heading of the contents, and a page for each list item."""
    sidebar, listed = "", {FRONT, CONTENTS}
    for section in CONTENTS.read_text("utf-8").split("\n## ")[1:]:
        items = re.findall(r"^- \[(.+?)\]\((.+?\.md)\)", section, re.MULTILINE)
        listed |= {CONTENTS.parent / path for _, path in items}
        entries = [f"{title} <docs/{path}>" for title, path in items]
        sidebar += toctree(entries, caption=section.splitlines()[0])
    if unlisted := [str(page.relative_to(ROOT)) for page in pages if page not in listed]:
        sys.exit(f"Add these pages to the list in docs/index.md: {', '.join(unlisted)}")
    return sidebar


def linked_paths(page: Path) -> Iterator[Path]:
    """The files and folders that a page links to or shows. Sphinx checks the anchors."""
    for block in MarkdownIt("js-default").parse(page.read_text("utf-8")):
        for token in block.children or []:
            address = str(token.attrGet("href") or token.attrGet("src") or "").partition("#")[0]
            if address and not re.match(r"\w+:", address):
                path = (page.parent / address).resolve()
                if not (path.exists() and path.is_relative_to(ROOT)):
                    sys.exit(f"{page.relative_to(ROOT)} links to {address}, which does not exist.")
                yield path


def source_pages(path: Path) -> Iterator[tuple[Path, str]]:
    """A page that shows a linked file, or pages for a linked folder and all that it holds."""
    if path.is_dir():
        inside = sorted(each for each in path.iterdir() if not each.name.startswith((".", "__")))
        body = "".join(f"- [`{each.name}`]({path.name}/{each.name})\n" for each in inside)
        for each in inside:
            yield from source_pages(each)
    else:
        lexer = LEXERS.get(path.name) or LEXERS.get(path.suffix, "text")
        body = f"``````{lexer}\n{path.read_text('utf-8')}``````\n"
    title = f"# {path.name}\n\nIn the repository, this is `{path.relative_to(ROOT)}`."
    yield Path(f"{path}.md"), f"---\norphan: true\nnosearch: true\n---\n{title}\n\n{body}"


def stage(folder: Path) -> None:
    def staged(path: Path) -> Path:
        target = folder / "source" / path.relative_to(ROOT)
        target.parent.mkdir(parents=True, exist_ok=True)
        return target

    pages = [FRONT, *sorted(ROOT.glob("docs/**/*.md"))]
    texts = {page: page.read_text("utf-8") for page in pages}
    for path in {path for page in pages for path in linked_paths(page)} - set(pages):
        if path.suffix in IMAGES:
            shutil.copy(path, staged(path))
        else:
            texts.update(source_pages(path))

    texts[FRONT] += navigation(pages)
    texts[CONTENTS] = f"---\norphan: true\nnosearch: true\n---\n{texts[CONTENTS]}"
    references = {
        "python": python_reference.pages(ROOT),
        **header_reference.pages(ROOT, folder / "doxygen"),
    }
    for language, topics in references.items():
        name = f"reference-{language}"
        texts[ROOT / f"docs/{name}.md"] += topics.pop("", "")  # It has no page of its own.
        texts[ROOT / f"docs/{name}.md"] += toctree(
            # A title names its language for the search results, which the sidebar does not need.
            [f"{text[2 : text.index(' (')]} <{name}/{topic}>" for topic, text in topics.items()]
        )
        texts |= {ROOT / f"docs/{name}/{topic}.md": text for topic, text in topics.items()}
    for path, text in texts.items():
        staged(path).write_text(text, "utf-8")


if __name__ == "__main__":
    stage(Path(sys.argv[1]).resolve())
