"""The C++ and C references. Doxygen reads copies of the public headers, and Breathe shows them."""

import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

# Each page's title, the header that users include, and the folders or files of its headers.
CPP_TOPICS = {
    "groups": ("Groups and transports", "rankwise.hpp", "protocol"),
    "values": ("Values, rows and padding", "rankwise.hpp", "data"),
    "metrics": ("Metrics and reports", "rankwise.hpp", "metrics numeric statistics"),
    "evaluation": ("Evaluation", "rankwise.hpp", "evaluation sharding"),
    "training": ("Training helpers", "rankwise.hpp", "training"),
    "errors": ("Errors, limits and the version", "rankwise.hpp", "base version core rankwise"),
    "torch": ("LibTorch backend", "torch.hpp", "torch"),
    "nccl": ("NCCL backend", "nccl.hpp", "nccl"),
    "mpi": ("MPI backend", "mpi.hpp", "mpi"),
    "simulator": ("Simulator", "sim.hpp", "sim"),
    "conformance": ("Conformance kit", "conformance.hpp", "conformance"),
}
# These headers come first on their pages.
LEADING = ("group", "view", "rows", "metrics", "recorder", "report", "evaluation", "error", "run")
C_HEADER = "c/rankwise.h"

# Definitions outside their namespace, with their comments.
QUALIFIED = re.compile(
    r"^(///.*\n)*(template <.*\n)?(struct|inline \S+) (detail|std)::(?s:.*?)(^\};?|\{\};)$", re.M
)
# Destructors, copies and moves.
SPECIAL_MEMBER = re.compile(
    r"^ +(?:virtual )?(?:~\w+\(\)|(\w+)\((?:const )?\1&&?(?: \w+)?\)"
    r"|\w+& operator=\(.*\))[^{\n]*;\n",
    re.M,
)


def installed_headers(library: Path) -> list[Path]:
    """As in rankwise_install_headers: those directly in rankwise/, and all that they include."""
    headers = sorted(library.glob("rankwise/*.hpp"))
    for header in headers:
        included = re.findall(r'^#include "(.*)"', header.read_text("utf-8"), re.M)
        headers += [p for name in included if (p := library / name).exists() and p not in headers]
    order = {stem: place for place, stem in enumerate(LEADING)}
    return sorted(headers, key=lambda header: order.get(header.stem, len(order)))


def topic_of(header: Path) -> str:
    for topic, (_, _, folders) in CPP_TOPICS.items():
        if header.parts[1].removesuffix(".hpp") in folders.split():
            return topic
    sys.exit(f"Give {header} a page in CPP_TOPICS, in tools/site/header_reference.py.")


def public_part(header: str) -> str:
    """The Doxyfile leaves out the namespace `detail` itself."""
    for private in (QUALIFIED, SPECIAL_MEMBER):
        header = private.sub("", header)
    header = re.sub(r"detail::\w+Iterator<.*?>", "unspecified", header)
    # Constraints such as detail::Element are left, and the reference's first page explains them.
    return header.replace("detail::", "")


def c_sections(header: str) -> Iterator[tuple[str, str, str]]:
    """The title, the opening comment and the declarations of each `@name` section."""
    for section in re.split(r"^/// @(?:name|file) ?", header, flags=re.M)[1:]:
        title, _, rest = re.sub(r"^/// @[{}]\n", "\n", section, flags=re.M).partition("\n")
        comment, code = re.split(r"^(?!///)", rest, maxsplit=1, flags=re.M)
        # The include guard and extern "C" span sections. Forward declarations are other libraries'.
        code = re.sub(r"(?s)#ifdef __cplusplus\n[^#]*#endif\n", "", code)
        code = re.sub(r"#ifndef \w+_H\n.*\n|\n#endif\n\Z|///.*\nstruct \w+;\n", "", code)
        yield title, re.sub(r"^/// ?", "", comment, flags=re.M), code


def mend_for_breathe(file: Path) -> None:
    tree = ElementTree.parse(file)
    seen = set()
    for member in tree.iter("memberdef"):
        # Overloads that differ only in their constraints get one id.
        while member.attrib["id"] in seen:
            member.attrib["id"] += "_"
        seen.add(member.attrib["id"])
        # Breathe puts the name of a function pointer between its type and its arguments.
        result, arguments = member.find("type"), member.find("argsstring")
        if result is not None and arguments is not None and (result.text or "").endswith("(*)"):
            result.text, arguments.text = (result.text or "")[:-1], f"){arguments.text}"
    tree.write(file, encoding="utf-8")


def declarations(xml: Path) -> Iterator[tuple[str, int, str]]:
    """The file, the line and Breathe's directive, for each name that is not inside a class."""
    compounds = [c for f in xml.glob("*.xml") for c in ElementTree.parse(f).iter("compounddef")]
    classes = [c for c in compounds if c.get("kind") in ("class", "struct")]
    nested = {inner.get("refid") for c in classes for inner in c.iter("innerclass")}
    scopes = [c for c in compounds if c.get("kind") in ("namespace", "file")]
    for item in classes + [member for scope in scopes for member in scope.iter("memberdef")]:
        location = item.find("location")
        if location is None or item.get("id") in nested or item.get("prot") != "public":
            continue
        kind = item.attrib["kind"]
        name = next(filter(None, map(item.findtext, ("compoundname", "qualifiedname", "name"))))
        if kind == "function" and "::" in name:  # Its arguments tell overloads apart.
            name += item.findtext("argsstring", "")
        yield location.attrib["file"], int(location.attrib["line"]), f".. doxygen{kind}:: {name}\n"


def pages(root: Path, folder: Path) -> dict[str, dict[str, str]]:
    """Runs Doxygen in `folder`. Returns the text of each page, by its language and its file."""
    texts: dict[str, dict[str, str]] = {"cpp": {}, "c": {}}
    copies: dict[str, tuple[str, str, str]] = {}
    for topic, (title, header, _) in CPP_TOPICS.items():
        texts["cpp"][topic] = f"# {title} (C++)\n\n`#include <rankwise/{header}>`\n"
    for library in [root / "core", *root.glob("backends/*"), root / "tests/conformance/kit"]:
        for path in installed_headers(library):
            name = path.relative_to(library)
            copies[str(name)] = "cpp", topic_of(name), public_part(path.read_text("utf-8"))
    for title, comment, code in c_sections((root / C_HEADER).read_text("utf-8")):
        topic = title.lower().replace(" ", "-")
        texts["c"][topic] = f"# {title} (C)\n\n{comment}" if title else f"\n{comment}"
        copies[f"rankwise_{topic}.h"] = "c", topic, code

    for file, (_, _, code) in copies.items():
        (folder / "headers" / file).parent.mkdir(parents=True, exist_ok=True)
        copy = "/** @file */ " + code.replace("pass@", "pass@@")  # @k would be a command.
        (folder / "headers" / file).write_text(copy, "utf-8")
    if subprocess.run(["doxygen", Path(__file__).with_name("Doxyfile")], cwd=folder).returncode:
        sys.exit("Mend the comments above in the public headers, of which those files are copies.")

    for xml in folder.glob("xml/*.xml"):
        mend_for_breathe(xml)
    found = sorted(declarations(folder / "xml"))
    for file, (language, topic, _) in copies.items():
        if directives := [text for where, _, text in found if where == file]:
            texts[language][topic] += "\n".join(["", "```{eval-rst}", *directives, "```", ""])
    return texts
