"""The Python reference. Griffe reads the sources and the binding's stub, so nothing is compiled."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import griffe

# Each page's title and names. Every name in an `__all__` must be here.
TOPICS = {
    "groups": ("Groups", "Group Gathered Transport shard_of simulate"),
    "metrics": ("Metrics and reports", "Metrics Recorder Report PendingReport Confusion"),
    "evaluation": ("Evaluation", "Evaluation Batch EvaluationResult Coverage Chunk Plan"),
    "training": (
        "Training helpers",
        "EarlyStopping Lockstep StepCheck count_tokens moments_by_key Moments whiten",
    ),
    "padding": ("Padding", "pad Padded unpad stack"),
    "trainers": ("Trainer and Lightning mixins", "trainer.TrainerMixin lightning.ModuleMixin"),
    "errors": ("Errors and warnings", "Error InputError AgreedError TransportError GuessWarning"),
}
# Users get these objects and never make them, so their constructors are left out.
RESULTS = {"Batch", "Chunk", "Coverage", "EvaluationResult", "PendingReport", "Report"}
MODULES = ("rankwise", "rankwise.trainer", "rankwise.lightning")
PRIVATE_MODULE = re.compile(r"\b(rankwise\.)?(_types|_core)\.")
PREFIXES = {griffe.ParameterKind.var_positional: "*", griffe.ParameterKind.var_keyword: "**"}


def default_of(parameter: Any, function: Any) -> str:
    """The value itself, where the source names a constant of the binding."""
    default = str(parameter.default)
    return str(function.package[default].value) if default.startswith("_core.") else default


def signature(function: Any, *, returns: bool = True) -> str:
    parts: list[str] = []
    for parameter in function.parameters:
        keyword_only = parameter.kind is griffe.ParameterKind.keyword_only
        if keyword_only and not any(part.startswith("*") for part in parts):
            parts.append("*")
        if parameter.name not in ("self", "cls"):
            part = PREFIXES.get(parameter.kind, "") + parameter.name
            part += f": {parameter.annotation}" if parameter.annotation else ""
            has_default = parameter.default and parameter.kind not in PREFIXES
            parts.append(f"{part} = {default_of(parameter, function)}" if has_default else part)
    text = f"({', '.join(parts)})"
    return text + (f" -> {function.returns}" if returns and function.returns else "")


def directive(kind: str, head: str, item: Any, *options: str, body: str = "") -> str:
    fence = "`" * (5 if body else 4)
    head = PRIVATE_MODULE.sub("", head)
    if not item.docstring:
        sys.exit(f"{item.path} is public, so give it a docstring.")
    # An "Args:" section becomes a list.
    text = re.sub(r"^    (\w+): ", r"- `\1`: ", item.docstring.value, flags=re.MULTILINE)
    text = text.replace("\nArgs:\n", "\n")
    lines = [f"{fence}{{py:{kind}}} {head}", *options, "", text, "", body, fence, ""]
    return "\n".join(lines)


def members(cls: Any) -> Iterator[Any]:
    """A class's own, and those of the binding's class that it wraps, which has the same name."""
    seen = set()
    for owner in [cls, *cls.mro()]:
        if owner.name != cls.name:
            continue
        for name, member in owner.members.items():
            is_public = not name.startswith("_") or (name.endswith("__") and member.docstring)
            is_alias = member.is_attribute and str(member.value).startswith("_")  # pop = _refuse
            if is_public and not is_alias and name not in seen and name != "__init__":
                seen.add(name)
                yield member
        # A name with overloads alone, as in a stub, is not among the members.
        for name, overloads in owner.overloads.items():
            if name not in seen and not name.startswith("_"):
                yield from overloads


def describe_member(member: Any, *options: str) -> str:
    if member.is_attribute:
        kind = "property" if "property" in member.labels else "attribute"
        annotation = PRIVATE_MODULE.sub("", str(member.annotation or ""))
        return directive(
            kind, member.name, member, *([f":type: {annotation}"] if annotation else [])
        )
    is_static = member.labels & {"staticmethod", "classmethod"}
    options += (":staticmethod:",) if is_static else ()
    return directive("method", member.name + signature(member), member, *options)


def describe(name: str, item: Any, public: set[str]) -> str:
    if item.is_function:
        return directive("function", name + signature(item), item)
    constructor = item.members.get("__init__")
    arguments = signature(constructor, returns=False) if constructor and name not in RESULTS else ""
    bases = [f"{{py:class}}`{base.name}`" for base in item.mro() if base.name in public - {name}]
    body = [f"Inherits from {bases[0]}.\n"] if bases else []
    seen = set()
    for member in members(item):
        body.append(describe_member(member, *([":no-index:"] if member.name in seen else [])))
        seen.add(member.name)
    return directive("class", name + arguments, item, body="\n".join(body) or "\n")


def pages(root: Path) -> dict[str, str]:
    """The text of each page, by the name of its file."""
    package = griffe.load("rankwise", search_paths=[root / "python"], allow_inspection=False)
    modules = package.modules_collection
    exported = {f"{m}.{name}" for m in MODULES for name in modules[m].exports if name[0] != "_"}
    listed = {f"rankwise.{name}" for _, names in TOPICS.values() for name in names.split()}
    if differing := ", ".join(sorted(exported ^ listed)):
        sys.exit(f"TOPICS in tools/site/python_reference.py and __all__ differ in {differing}.")

    public = {path.rpartition(".")[2] for path in listed}
    texts = {}
    for topic, (title, names) in TOPICS.items():
        texts[topic] = f"# {title} (Python)\n"
        for path in names.split():
            module, _, name = f"rankwise.{path}".rpartition(".")
            item = package[path].final_target if package[path].is_alias else package[path]
            texts[topic] += f"\n```{{py:currentmodule}} {module}\n```\n"
            texts[topic] += describe(name, item, public)
    return texts
