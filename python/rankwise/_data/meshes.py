"""Device meshes and DTensors. It imports no torch: whoever has one of these has done so."""

from typing import TYPE_CHECKING, Any

from .._errors import InputError, WrongArgument

if TYPE_CHECKING:
    from torch.distributed.device_mesh import DeviceMesh


def shard_of(mesh: "DeviceMesh", *dimensions: str | int) -> int:
    """Returns this rank's `shard`, for values that differ along these dimensions of a DeviceMesh.

    For example, `shard_of(mesh, "dp")` is the data-parallel rank. Ranks that differ only along the
    other dimensions are replicas. Several dimensions are numbered together in row-major order.
    """
    if not hasattr(mesh, "get_coordinate"):
        raise WrongArgument.of("mesh", mesh, "a DeviceMesh")
    coordinate = mesh.get_coordinate()
    if coordinate is None:
        raise InputError(
            "invalid_argument", "This rank is not in the mesh. Give the mesh of the whole job."
        )
    shard = 0
    for index in dict.fromkeys(_index_of(mesh, dimension) for dimension in dimensions):
        shard = shard * mesh.size(index) + coordinate[index]
    return shard


def _index_of(mesh: "DeviceMesh", dimension: object) -> int:
    names = list(mesh.mesh_dim_names or ())
    if isinstance(dimension, str) and dimension in names:
        return names.index(dimension)
    if isinstance(dimension, int) and 0 <= dimension < mesh.ndim:
        return dimension
    raise InputError(
        "invalid_argument",
        f"The mesh has no dimension {dimension!r}. Give any of {[*names, *range(mesh.ndim)]}, each "
        "as an argument of its own.",
    )


def is_dtensor(value: object) -> bool:
    # The class has moved between versions of PyTorch.
    return hasattr(type(value), "placements") and hasattr(type(value), "to_local")


def shard_of_replicas(dtensor: Any) -> int:
    """A number that the ranks of its mesh share, and no sibling of that mesh has."""
    return int(dtensor.device_mesh.mesh.min())


def local_copy(dtensor: Any) -> Any:
    """The whole value, if this rank holds it. Fetching it would make recording collective."""
    spread = [
        placement
        for index, placement in enumerate(dtensor.placements)
        if not placement.is_replicate() and dtensor.device_mesh.size(index) > 1
    ]
    if not spread:
        return dtensor.detach().to_local()
    raise InputError(
        "invalid_argument",
        f"A DTensor is placed as {spread[0]!r}, so this rank holds only a part of its value. Pass "
        "its full_tensor(), which all ranks of its mesh must call. So that their copies count "
        "once, outside an evaluation add shard=rankwise.shard_of(mesh, ...) with the dimensions of "
        "the job's mesh along which the full tensor differs, if there are any.",
    )
