"""Takes users' containers apart, and makes the ones that stand in for them.

A rank may never have seen the class of a peer's container, and must not import what a peer names.
So only the names of the parts travel.
"""

import dataclasses
import sys
from collections import OrderedDict, namedtuple
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, SupportsIndex


def opened(value: Any) -> tuple[str, Mapping[Any, Any]] | None:
    """The form of records that a container calls for, and its parts. None if it is no container."""
    kind = type(value)
    if isinstance(value, Mapping):
        # A ModelOutput is a dataclass, and a BatchEncoding has __getattr__.
        has_attributes = dataclasses.is_dataclass(kind) or hasattr(kind, "__getattr__")
        named = has_attributes and all(isinstance(key, str) for key in value)
        return "named_dict" if named else "dict", value
    if isinstance(value, tuple):
        # What torch.topk and the like return has only the second of these.
        names = getattr(kind, "_fields", None) or getattr(kind, "__match_args__", ())
        if names and len(names) == len(value):
            return "named_tuple", dict(zip(names, value, strict=True))
        return "tuple", dict(enumerate(value))
    if dataclasses.is_dataclass(kind):
        names = [field.name for field in dataclasses.fields(kind)]
        return "named_tuple", {name: getattr(value, name, None) for name in names}
    return None


def closed(form: str, parts: dict[Any, Any]) -> Any:
    """The inverse of opened."""
    if form == "named_tuple":
        return named_tuple(tuple(parts), tuple(parts.values()))
    if form == "named_dict":
        return NamedDict(parts)
    return tuple(parts.values()) if form == "tuple" else parts


class NamedDict(dict[Any, Any]):
    """A dict whose values are also read as attributes, and by position as a ModelOutput's are.

    Pickles refer to this class, so it must keep its name and its module.
    """

    __slots__ = ()

    def __getattr__(self, name: str) -> Any:
        if name in self and not name.startswith("__"):
            return self[name]
        raise AttributeError(
            f"There is no field {name!r}, only {list(self)}. A ModelOutput leaves out those that "
            f"are None, so read such a one with get({name!r})."
        )

    def __setattr__(self, name: str, value: Any) -> None:
        self[name] = value

    def __getitem__(self, key: str | int | slice) -> Any:
        if isinstance(key, slice) or (isinstance(key, int) and key not in self):
            return tuple(self.values())[key]
        return super().__getitem__(key)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple[Any, ...]:
        if int(protocol) > 2:
            return NamedDict, (), None, None, iter(self.items())
        # torch.save uses protocol 2, and torch.load rebuilds only this kind of dict by default.
        attributes = {
            name: value
            for name, value in self.items()
            if isinstance(name, str)
            and not name.startswith("__")
            and not hasattr(OrderedDict, name)
        }
        return OrderedDict, (), attributes, None, iter(self.items())


def with_plain_tuples(value: Any) -> Any:
    """What torch.load takes by default in any process, even one without rankwise."""
    if isinstance(value, dict):
        return type(value)({key: with_plain_tuples(item) for key, item in value.items()})
    if isinstance(value, list | tuple):
        items = map(with_plain_tuples, value)
        return list(items) if isinstance(value, list) else tuple(items)
    return value


def named_tuple(names: tuple[str, ...], items: tuple[Any, ...]) -> tuple[Any, ...]:
    """Pickles refer to this function, so it must keep its name and its module."""
    return tuple.__new__(_tuple_class(names), items)


@lru_cache(maxsize=1024)
def _tuple_class(names: tuple[str, ...]) -> type[tuple[Any, ...]]:
    def reduce(self: tuple[Any, ...]) -> tuple[Any, ...]:
        _allow_in_torch_load()
        return named_tuple, (names, tuple(self))

    # namedtuple refuses a name that starts with an underscore, as a dataclass's may.
    base: Any = namedtuple("Record", names, rename=True)  # type: ignore[misc]
    fields: tuple[str, ...] = base._fields
    renamed = {
        name: getattr(base, given)
        for name, given in zip(names, fields, strict=True)
        if not name.startswith("__") and not hasattr(base, name)
    }
    return type("Record", (base,), {**renamed, "__slots__": (), "__reduce__": reduce})


def _allow_in_torch_load() -> None:
    # By default torch.load rebuilds no subclass of tuple, and calls nothing that makes a plain one.
    if allow := getattr(sys.modules.get("torch.serialization"), "add_safe_globals", None):
        allow([named_tuple])


_allow_in_torch_load()
