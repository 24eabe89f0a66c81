"""Finds the argument behind a TypeError, by holding a failed call against its signature."""

import ast
import inspect
import operator
import reprlib
import traceback
import typing
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import reduce
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal

from . import _core
from ._errors import WrongArgument

_INT64 = range(-(2**63), 2**63)
# Where the core takes less than an int64.
_NARROW = {
    **dict.fromkeys(("rank", "root", "shard", "world_size"), range(-(2**31), 2**31)),
    **dict.fromkeys(("backlog_bytes", "dimensions"), range(2**63)),
}
_SIMPLE = {"int": int, "float": float, "bool": bool, "str": str, "bytes": bytes, "None": NoneType}
_WORDS = {
    int: "an int",
    float: "a float",
    bool: "True or False",
    str: "a str that UTF-8 can encode",
    bytes: "bytes",
    NoneType: "None",
    Callable: "a function",
}


def _explain(
    error: TypeError, function: Any, positional: Sequence[object], keywords: Mapping[str, object]
) -> WrongArgument | None:
    """None if the error is no fault of these arguments, or is Python's own and says so already."""
    from_binding = "incompatible function arguments" in str(error)
    if not _raised_here(error) or (error.__traceback__ is None and not from_binding):
        return None
    called = function.__qualname__.removesuffix(".__init__").removeprefix("Recorder.")
    signature = _signature_of(function)
    try:
        given = signature.bind(*positional, **keywords).arguments
    except TypeError as misfit:
        return WrongArgument("invalid_argument", f"{called}(): {misfit}.")
    for name, fix in _faults(signature, given, from_binding):
        return WrongArgument(
            "invalid_argument", f"{called}(): {name} is {reprlib.repr(given[name])}. Give {fix}."
        )
    if not from_binding:
        return None
    listed = ", ".join(f"{name} ({type(value).__name__})" for name, value in given.items())
    return WrongArgument(
        "invalid_argument", f"{called}(): one of {listed} has a wrong type or is out of range."
    )


def _raised_here(error: TypeError) -> bool:
    """As opposed to in the user's sink, loader or program."""
    files = [frame.f_code.co_filename for frame, _ in traceback.walk_tb(error.__traceback__)]
    # Under torch.compile, the frame of its `disable` is around the call.
    return all(
        Path(file).is_relative_to(Path(__file__).parent) or Path(file).match("torch/_dynamo/*")
        for file in files
    )


def _faults(
    signature: inspect.Signature, given: Mapping[str, Any], from_binding: bool
) -> Iterator[tuple[str, str]]:
    """Names with what they should be, the surest first."""
    for name, value in given.items():
        kinds = _kinds_of(signature.parameters[name].annotation)
        if kinds and not any(_fits(value, kind) for kind in kinds):
            yield name, " or ".join(_WORDS.get(kind, f"a {kind.__name__}") for kind in kinds)
        elif int in kinds and _fits(value, int) and operator.index(value) not in _INT64:
            yield name, "an int of up to 64 bits, with its sign"
    for name, value in given.items():
        if name in _NARROW and _fits(value, int) and operator.index(value) not in _NARROW[name]:
            yield name, f"an int from 0 to {_NARROW[name].stop - 1}"
    for name, value in given.items():
        parameter = signature.parameters[name]
        may_be_none = parameter.default is None or parameter.default is ...
        if (
            from_binding
            and value is None
            and not may_be_none
            and not _kinds_of(parameter.annotation)
        ):
            yield name, "numbers, an array or a tensor"


def _kinds_of(annotation: Any) -> list[Any]:
    """The types that it allows, or none if some cannot be checked here."""
    origin = typing.get_origin(annotation)
    if origin in (UnionType, typing.Union):
        options = [_kinds_of(option) for option in typing.get_args(annotation)]
        return [kind for kinds in options for kind in kinds] if all(options) else []
    kind = str if origin is Literal else origin or annotation
    is_ours = isinstance(kind, type) and issubclass(kind, _core.Group | _core.Plan)
    return [kind] if is_ours or kind in _WORDS else []


def _fits(value: Any, kind: Any) -> bool:
    """Whether the binding converts it."""
    try:
        if kind is int:
            operator.index(value)
        elif kind is float:
            value.__float__()
        elif kind is str:
            str.encode(value)
        else:
            return isinstance(value, kind)
    except (AttributeError, OverflowError, RuntimeError, TypeError, ValueError):
        return False
    return True


def _signature_of(function: Any) -> inspect.Signature:
    if not hasattr(function, "__nb_signature__"):
        return inspect.signature(function)
    # nanobind has only text, with \0, \1 and so on for defaults. The last overload is the widest.
    text = function.__nb_signature__[-1][0].replace("\\=", "").replace("\\", "")
    definition: Any = ast.parse(f"{text}: ...").body[0]
    positional = definition.args.posonlyargs + definition.args.args
    defaults = [None] * (len(positional) - len(definition.args.defaults)) + definition.args.defaults
    return inspect.Signature(
        [
            _parameter(node, default, keyword_only=node not in positional)
            for node, default in zip(
                positional + definition.args.kwonlyargs,
                defaults + definition.args.kw_defaults,
                strict=True,
            )
        ]
    )


def _parameter(node: ast.arg, default: object, *, keyword_only: bool) -> inspect.Parameter:
    options = ast.unparse(node.annotation).split(" | ") if node.annotation else [""]
    return inspect.Parameter(
        node.arg,
        inspect.Parameter.KEYWORD_ONLY if keyword_only else inspect.Parameter.POSITIONAL_OR_KEYWORD,
        default=inspect.Parameter.empty if default is None else ...,
        annotation=reduce(operator.or_, (_SIMPLE.get(option, object) for option in options)),
    )


# It is called from within compiled functions too.
explain = _core.entry_point(_explain)
