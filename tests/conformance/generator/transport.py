"""The cases that take a transport to the largest and the most unequal frames that are sent."""

from encoding import count, text
from language import batch, call, case, finish, new, result, rows, still_works, texts

ENVELOPE = {"size": 512}


def largest_room(world):
    return max(2**24 // world, 2**16)


def frame_sizes(payloads, rank, **root):
    """Of a step whose payloads have these sizes, in a group whose envelope has not grown."""
    sends = [ENVELOPE]
    largest = largest_room(len(payloads))
    for offset in range(0, max(payloads) if max(payloads) > 328 else 0, largest):
        sizes = [184 + min(size - offset, largest) if size > offset else 0 for size in payloads]
        sends.append({"size": sizes[rank], "longest": max(sizes)} | root)
    return sends


def gather_of(name, sizes):
    """Each rank has one uint8 vector."""
    # No byte is zero, and a shift by a power of two shows, since 13 is odd.
    vectors = [
        {"pattern": bytes(range(255 - 16 * rank, 242 - 16 * rank, -1)).hex(), "size": size}
        for rank, size in enumerate(sizes)
    ]
    payloads = [len(text("") + b"\1\0\5\1\1" + count(size)) + size for size in sizes]
    return case(
        name,
        "WIRE-3 ORDER-2",
        len(sizes),
        (
            call(
                "group.gather_pattern",
                rank,
                **vector,
                expect=vectors,
                sends=frame_sizes(payloads, rank),
            )
            for rank, vector in enumerate(vectors)
        ),
        still_works(),
    )


def largest_frames(world):
    """Every rank fills a frame to its last byte, and what is left makes one of an odd size."""
    sizes = [largest_room(world) + 70_001 - 20_000 * rank for rank in range(world)]
    return gather_of(f"the largest frames at world size {world}", sizes)


def one_large_payload(world):
    """In the last exchange, all other ranks send nothing."""
    sizes = [largest_room(world) + 1 if rank == world - 2 else 13 + rank for rank in range(world)]
    return gather_of(f"one large payload at world size {world}", sizes)


def rows_to(root, world):
    """Each rank has one row of text. Only these are too long for the envelope."""
    lines = [chr(ord("a") + rank) * (331 + 7 * rank) for rank in range(world)]
    payloads = [len(text("") + text(line)) for line in lines]
    return case(
        f"unequal frames to rank {root} of {world}",
        "WIRE-3 STREAM-1 STREAM-5",
        world,
        new(size=world, root=root),
        (
            [
                batch(rank, [rank]),
                rows("collect", texts(lines[rank]), rank),
                finish(
                    rank,
                    expect=result(
                        range(world), fields={"x": texts(*lines)} if rank == root else {}
                    ),
                    sends=[ENVELOPE, ENVELOPE, *frame_sizes(payloads, rank, root=root), ENVELOPE],
                ),
            ]
            for rank in range(world)
        ),
    )


def cases():
    yield from map(largest_frames, range(1, 5))
    yield from map(one_large_payload, range(2, 5))
    yield from (rows_to(root, world) for world in range(1, 5) for root in range(world))
