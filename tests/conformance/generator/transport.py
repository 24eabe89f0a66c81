"""The cases that take a transport to the largest frames that the protocol sends."""

from encoding import count, text
from language import call, case, still_works


def frame_sizes(world, row_size):
    """Of a gather whose longest payload is one uint8 vector, too long for the envelope."""
    payload = len(text("") + b"\1\0\5\1\1" + count(row_size)) + row_size
    largest = largest_room(world)
    rooms = [328] + [min(largest, payload - offset) for offset in range(0, payload, largest)]
    return [{"size": 184 + room} for room in rooms]


def largest_room(world):
    return max(2**24 // world, 2**16)


def largest_frames(world):
    """Every rank fills a frame to its last byte, and what is left makes one of an odd size."""
    # No byte is zero, and a shift by a power of two shows, since 13 is odd.
    rows = [
        {
            "pattern": bytes(range(255 - 16 * rank, 242 - 16 * rank, -1)).hex(),
            "size": largest_room(world) + 70_001 - 20_000 * rank,
        }
        for rank in range(world)
    ]
    sends = frame_sizes(world, rows[0]["size"])
    return case(
        f"the largest frames at world size {world}",
        "WIRE-3 ORDER-2",
        world,
        (
            call("group.gather_pattern", rank, **row, expect=rows, sends=sends)
            for rank, row in enumerate(rows)
        ),
        still_works(),
    )


def cases():
    return map(largest_frames, range(1, 5))
