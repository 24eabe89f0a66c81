"""Python's own values as rows of text: a string as itself, and all else as marked JSON.

Both are one type of row, so a field may have None in one batch and strings in the next. Snapshots
hold these rows, so what is written here must stay readable.
"""

import json
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._errors import InputError
from . import arrays

_JSON_MARK = b"\xff"  # No UTF-8 has it.
_LEAVES = (type(None), bool, int, float, str)


class HoldsArray(Exception):
    """The value is not plain."""


def encode(value: object) -> bytes:
    if isinstance(value, str):
        return arrays.encode(value)
    return _JSON_MARK + _to_json(_tagged(value)).encode()


def decode(row: bytes) -> Any:
    if row.startswith(_JSON_MARK):
        return _from_json(row[1:].decode())
    try:
        return row.decode("utf-8", "surrogatepass")
    except UnicodeDecodeError:  # C++ may have cut it inside a character.
        return row.decode("utf-8", "surrogateescape")


def _tagged(value: object) -> object:
    """Every JSON object is a tag, for what JSON lacks or would change."""
    if isinstance(value, _LEAVES):
        return value
    if isinstance(value, list):
        return value if set(map(type, value)).issubset(_LEAVES) else list(map(_tagged, value))
    if isinstance(value, tuple):
        return {"tuple": _tagged(list(value))}
    if isinstance(value, Mapping):
        return {"dict": [[_tagged(key), _tagged(item)] for key, item in value.items()]}
    if isinstance(value, bytes):
        return {"bytes": value.hex()}
    if isinstance(value, np.bool_ | np.integer | np.float16 | np.float32):
        return value.item()
    if arrays.is_array(value):
        raise HoldsArray
    raise InputError(
        "invalid_dtype",
        f"A row holds a {type(value).__name__}, and rankwise never pickles. Convert it to numbers, "
        "strings, bytes, arrays, or lists, tuples and dicts of these.",
    )


def _untagged(tagged: dict[str, Any]) -> object:
    [(tag, content)] = tagged.items()
    if tag == "bytes":
        return bytes.fromhex(content)
    return tuple(content) if tag == "tuple" else dict(content)


_to_json = json.JSONEncoder(separators=(",", ":")).encode
_from_json = json.JSONDecoder(object_hook=_untagged).decode
