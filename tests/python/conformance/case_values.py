"""Between the cases' JSON and Python's values, as docs/conformance.md describes them."""

import math
import struct
from collections import namedtuple

import numpy as np
import torch

import rankwise as rw

WORDS = {"nan": math.nan, "inf": math.inf, "-inf": -math.inf}


def real(data):
    return [real(item) for item in data] if isinstance(data, list) else WORDS.get(data, data)


def array(node):
    """Bare numbers and lists stay as they are. Only a tensor can be bfloat16."""
    if not isinstance(node, dict):
        return real(node)
    if node["dtype"] == "bfloat16":
        return torch.from_numpy(np.array(array(node | {"dtype": "float32"}))).bfloat16()
    memory = np.array(real(node["data"]), node["dtype"])
    if "shape" not in node:
        return memory
    strides = [stride * memory.itemsize for stride in node["strides"]]
    offset = node.get("offset", 0) * memory.itemsize
    return np.ndarray(node["shape"], memory.dtype, memory, offset, strides)


def dense(node):
    if isinstance(node, dict):
        return array(node)
    values = np.array(real(node))
    return values if values.size else values.astype(np.int64)


class WithAttributes(dict):
    def __getattr__(self, name):
        try:
            return self[name]
        except KeyError:
            raise AttributeError(name) from None


def named(form, parts):
    return namedtuple("Named", parts)(**parts) if form == "named_tuple" else WithAttributes(parts)


def named_parts(value):
    """The form and the parts of a container whose parts are all attributes too, or None."""
    if hasattr(value, "_fields"):
        return "named_tuple", [(name, getattr(value, name)) for name in value._fields]
    if isinstance(value, dict) and type(value) is not dict:
        return "named_dict", [(name, getattr(value, name)) for name in value]
    return None


def object_of(node):
    match node:
        case list():
            return list(map(object_of, node))
        case {"integer": digits}:
            return int(digits)
        case {"bytes": digits}:
            return bytes.fromhex(digits)
        case {"array": values}:
            return dense(values)
        case {"tuple": items}:
            return tuple(object_of(items))
        case {"dict": items}:
            return dict(zip(object_of(items[::2]), object_of(items[1::2]), strict=True))
        case {"named_tuple": items} | {"named_dict": items}:
            return named(*node, object_of({"dict": items}))
    return node


def rows(node):
    if not isinstance(node, dict) or "data" in node:
        return dense(node)
    # The items of a list are objects, which conflict with nothing. An array has a type.
    if "text" in node:
        return np.array(node["text"], np.dtypes.StringDType())
    if "bytes" in node:
        items = list(map(bytes.fromhex, node["bytes"]))
        return items if any(item.endswith(b"\0") for item in items) else np.array(items)
    if "objects" in node:
        return list(map(object_of, node["objects"]))
    if "columns" in node:
        return {key: rows(column) for key, column in node["columns"]}
    for form in node.keys() & {"named_tuple", "named_dict"}:
        return named(form, rows({"columns": node[form]}))
    if "tuple" in node:
        return tuple(map(rows, node["tuple"]))
    return [array({"dtype": node["dtype"], "data": row}) for row in node["rows"]]


def repeated(pattern, size):
    return (pattern * (size // len(pattern) + 1))[:size]


def keys(node):
    if isinstance(node, str):
        return node
    return node["text"] if isinstance(node, dict) and "text" in node else array(node)


def plan(node):
    options = {key: array(value) for key, value in node.items() if key != "kind"}
    return getattr(rw.Plan, node["kind"])(**options)


def of_numbers(data):
    if hasattr(data, "tolist"):
        data = data.tolist()
    if isinstance(data, list):
        return list(map(of_numbers, data))
    if not isinstance(data, float) or math.isfinite(data):
        return data
    bits = struct.pack(">d", data).hex()
    return repr(data) if math.isinf(data) or bits == "7ff8000000000000" else f"nan: {bits}"


def dtype_of(values):
    return str(values.dtype).removeprefix("torch.")


def of_array(values):
    return {"dtype": dtype_of(values), "data": of_numbers(values)}


def of_object(value):
    if found := named_parts(value):
        return {found[0]: of_object([item for pair in found[1] for item in pair])}
    match value:
        case list():
            return list(map(of_object, value))
        case int() if not -(2**63) <= value < 2**63:
            return {"integer": str(value)}
        case bytes():
            return {"bytes": value.hex()}
        case np.ndarray():
            return {"array": of_array(value)}
        case tuple():
            return {"tuple": of_object(list(value))}
        case dict():
            return {"dict": of_object([item for pair in value.items() for item in pair])}
    return value


def of_rows(items):
    if found := named_parts(items):
        return {found[0]: [[name, of_rows(column)] for name, column in found[1]]}
    if isinstance(items, dict):
        return {"columns": [[key, of_rows(column)] for key, column in items.items()]}
    if isinstance(items, tuple):
        return {"tuple": list(map(of_rows, items))}
    if len(items) == 0:
        return {"rows": []}
    if all(isinstance(item, str) for item in items):
        return {"text": items}
    if all(isinstance(item, bytes) for item in items):
        return {"bytes": [item.hex() for item in items]}
    if all(hasattr(item, "dtype") for item in items):
        return {"dtype": dtype_of(items[0]), "rows": list(map(of_numbers, items))}
    return {"objects": of_object(items)}


def of_pattern(row, period):
    repeats = row == repeated(row[:period], len(row))
    return {"pattern": row[:period].hex() if repeats else "none", "size": len(row)}


def of_plan(plan):
    batches = [plan.batches(rank) for rank in range(plan.world_size)]
    filler = []
    for rank in range(plan.world_size):
        steps = range(plan.steps(rank))
        slots = [plan.slot(rank, s, i) for s in steps for i in range(plan.batch_size(rank, s))]
        filler.append([place for place, (_, is_filler) in enumerate(slots) if is_filler])
    return {"batches": batches, "filler": filler}


def of_report(report, names):
    found = {
        name: {"int64" if type(x) is int else "float64": of_numbers(x), "count": report.count(name)}
        for name, x in report.items()
    }
    for name in report.array_names():
        values = report.array(name)
        flat = of_array(values.ravel()) | {"shape": list(values.shape)}
        found.setdefault(name, {}).update(array=flat, count=report.count(name))
    for name in names:
        more = {"skipped": report.skipped(name), "keys": report.keys_of(name)}
        if name not in report and f"{name}/accuracy" in report:
            confusion = report.confusion(name)
            parts = "matrix", "precision", "recall", "f1"
            more["confusion"] = {part: of_numbers(getattr(confusion, part)()) for part in parts}
        if more := {key: value for key, value in more.items() if value}:
            found.setdefault(name, {}).update(more)
    return found


def of_chunk(chunk):
    fields = {name: of_rows(items) for name, items in chunk.rows.items()}
    return {"ids": chunk.ids.tolist(), "parts": chunk.parts.tolist(), "rows": fields}


def of_result(result, names):
    coverage = result.coverage
    unrecorded = {"unrecorded": coverage.unrecorded.tolist()} if coverage.unrecorded.size else {}
    return (
        of_chunk(result)
        | unrecorded
        | {
            "metrics": of_report(result.metrics, names),
            "samples": coverage.samples,
            "repeats": coverage.repeats,
            "missing": coverage.missing.tolist(),
            "complete": coverage.complete,
        }
    )
