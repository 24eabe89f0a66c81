"""The wire format and snapshots, written from the specification."""

import struct
from fractions import Fraction
from functools import reduce


def count(number):
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + count(number // 128)


def integer(number):
    return count(2 * number if number >= 0 else -2 * number - 1)


def blob(data):
    return count(len(data)) + data


def text(string):
    return blob(string.encode())


def listed(*items):
    return count(len(items)) + b"".join(items)


def rows_of(integers):
    """Rows that are int64 scalars."""
    return b"\1\0\4\0" + count(len(integers)) + struct.pack(f"<{len(integers)}q", *integers)


def optional(item):
    return count(0) if item is None else count(1) + item


def object_of(node):
    """An object, from the way that cases spell it. Its arrays are int64 vectors."""
    match node:
        case None:
            return count(0)
        case bool():
            return count(1) + count(node)
        case int():
            return count(2) + integer(node)
        case {"integer": digits}:
            return count(3) + text(digits)
        case float():
            return count(4) + struct.pack("<d", node)
        case str():
            return count(5) + text(node)
        case {"bytes": digits}:
            return count(6) + blob(bytes.fromhex(digits))
        case {"array": {"dtype": "int64", "data": data}}:
            return count(7) + b"\0\4\1" + count(len(data)) + struct.pack(f"<{len(data)}q", *data)
        case list():
            return count(8) + listed(*map(object_of, node))
    [(kind, items)] = node.items()
    tags = {"tuple": 9, "dict": 10, "named_tuple": 11, "named_dict": 12}
    return count(tags[kind]) + listed(*map(object_of, items))


def strings(*items):
    """The body of rows of text, bytes or objects."""
    return b"".join(count(len(item)) for item in items) + b"".join(items)


def ids_message(ledger, has_fields=False, has_metrics=False, untouched=()):
    """Of a rank that allows no repeats, has loaded nothing, and has no records without fields."""
    opening = count(has_fields) + count(0) + optional(None) + optional(None) + count(has_fields)
    idle = listed(*map(integer, untouched)) + listed()
    return opening + count(has_metrics) + idle + listed() * 3 + optional(None) + ledger


def values_message(table=b"\0", *fields):
    return blob(table) + listed(*fields) + listed() * 3


def factored(value, base):
    magnitude, exponent = abs(Fraction(value)), 0
    while magnitude.denominator > 1:
        magnitude, exponent = magnitude * base, exponent - 1
    while magnitude % base == 0:
        magnitude, exponent = magnitude / base, exponent + 1
    return int(magnitude), exponent


def term(value):
    magnitude, exponent = factored(value, 2) if value else (0, 0)
    return count(int(value < 0)) + count(magnitude) + integer(exponent)


def fixed(value):
    if value == 0:
        return integer(0)
    magnitude, exponent = factored(value, 256)
    digits = magnitude.to_bytes((magnitude.bit_length() + 7) // 8, "little")
    return integer(len(digits) if value > 0 else -len(digits)) + integer(exponent) + digits


def state(floating, used, statistic, skipped=0):
    return count(6 if floating else 4) + count(used) + count(skipped) + statistic


def metric(name, verb, floating, used, statistic, skipped=0, after_verb=b"", sharded=0):
    return (
        text(name)
        + count(4 * verb + sharded)
        + after_verb
        + blob(state(floating, used, statistic, skipped))
    )


def summed(name, integers, verb=0):
    return metric(name, verb, False, len(integers), count(2) + fixed(sum(integers)))


def runs(*spans):
    """A set of rows, from (first id, end, parts)."""
    ends = [0] + [end for _, end, _ in spans]
    return listed(
        *(
            count(first - before) + count(end - first) + listed(*map(count, parts))
            for before, (first, end, parts) in zip(ends, spans, strict=False)
        )
    )


def checksum(data):
    def absorb(digest, word):
        digest = (digest ^ word) * 0x9E3779B97F4A7C15 % 2**64
        return digest ^ digest >> 32

    words = [word for (word,) in struct.iter_unpack("<Q", data + bytes(-len(data) % 32))]
    return reduce(absorb, (reduce(absorb, words[lane::4], 0) for lane in range(4)), len(data))


def frame(operation, payload, sender=0, sequence=0, label="", step=None, size=None, wanted=0):
    """Up to the end of the slice. `size` is that of the whole payload, if the slice is not."""
    sizes = len(payload) if size is None else size, sender, wanted, len(payload)
    call_made = operation, step is not None, len(label.encode())
    sealed = struct.pack("<QqQIIIBBH", sequence, step or 0, *sizes, *call_made)
    sealed += label.encode() + payload
    return b"RKWS" + struct.pack("<IQ", 2, checksum(sealed)) + sealed


def sent(operation, payload, room=328, **header):
    return {"size": 184 + room, "start": frame(operation, payload, **header).rstrip(b"\0").hex()}


def followed(operation, payload, longest, root=None, **header):
    """A frame after the envelope, beside others whose longest payload has `longest` bytes."""
    send = sent(operation, payload, room=len(payload), **header) | {"longest": 184 + longest}
    return send if root is None else send | {"root": root}


def synced(*metrics, settings="", new_totals=b""):
    payload = text(settings) + count(0) + listed(*metrics)
    return sent(6, payload, wanted=len(payload) + 24 * len(metrics) + len(new_totals))


def snapshot(owner, body, version=1):
    sealed = struct.pack("<II", version, owner) + body
    return b"RKWSSAVE" + struct.pack("<Q", checksum(sealed)) + sealed
