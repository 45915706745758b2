"""RMM's resources that divide up large blocks: pool, binning, fixed_size and arena."""

from typing import Any

from ..devices.base import Device
from ..devices.lease import Lease
from ..devices.libraries import rmm
from ..errors import InputError
from ..specs import Option, Values, one_of, whole_number
from ..units import ALIGNMENT, GIB, MIB, align_down, align_up, exact_size, format_bytes, parse_size
from .base import Demand, Kind, Resource, Unsupported, gpu_only
from .rmm_adapter import RmmResource
from .rmm_device import UPSTREAM_CLASSES, refuse_oversubscription, room_in, upstream_named

_MAX_EXPONENT = 30
"""RMM overflows above it."""
_DEFAULT_EXPONENTS = (18, 22)
RMM_BLOCKS_A_CHUNK = 128
"""Blocks that a bin takes at a time. Other counts need bins from RMM's Python build, which are as slow as its pool."""
MAX_BINS = 64


def _aligned_size(text: str) -> int:
    size = parse_size(text)
    if size % ALIGNMENT:
        raise InputError(f"{text} is not a multiple of {ALIGNMENT} bytes; {align_up(size)} is the next that is")
    return size


def _block_size(text: str) -> int:
    if not 0 < (size := parse_size(text)) <= 64 * GIB:
        raise InputError(f"{text} is outside 1 byte to 64GiB")
    return align_up(size)


def _bin_list(text: str) -> list[int]:
    sizes = sorted({_block_size(part) for part in text.split("+")})
    if len(sizes) > MAX_BINS:
        raise InputError(f"the limit is {MAX_BINS} bins")
    return sizes


_POOL_OPTIONS = (
    Option("initial", _aligned_size, "the pool's first block (half of free memory)", show=exact_size),
    Option("max", _aligned_size, "the most that the pool may hold (no limit)", show=exact_size),
    Option("upstream", one_of(*UPSTREAM_CLASSES), f"one of {', '.join(UPSTREAM_CLASSES)}", "cuda"),
)
_BLOCKS = Option("blocks", whole_number(1, MIB), "blocks taken from upstream at a time", RMM_BLOCKS_A_CHUNK)


def _validate_pool(options: Values) -> None:
    if options["max"] is not None and (options["initial"] or 0) > options["max"]:
        raise InputError(f"initial ({exact_size(options['initial'])}) is above max ({exact_size(options['max'])})")


def _upstream_needs_gpu(options: Values) -> str | None:
    return None if options["upstream"] == "cuda" else f"its upstream is {options['upstream']}"


def _resolve_pool(options: Values, device: Device, demand: Demand) -> Values:
    upstream, initial, limit = options["upstream"], options["initial"], options["max"]
    if upstream in ("managed", "pinned"):
        refuse_oversubscription(upstream, device, max(demand.peak_live_bytes, initial or 0, limit or 0))
        if limit is None:  # these upstreams never refuse, so the pool would double without end
            limit = align_down(room_in(upstream, device))
    if initial is None:
        half = align_down(min(room_in(upstream, device), device.free_bytes()) // 2)
        initial = half if limit is None else min(half, limit)
    return options | {"initial": initial, "max": limit}


def _pool(options: Values, lease: Lease) -> Any:
    return rmm().mr.PoolMemoryResource(upstream_named(options["upstream"], lease), options["initial"], options["max"])


def _pool_code(options: Values, name: str = "mr") -> list[str]:
    sizes = {"initial_pool_size": options["initial"], "maximum_pool_size": options["max"]}
    arguments = [f"    {key}={size:_},  # {format_bytes(size)}" for key, size in sizes.items() if size is not None]
    if not arguments:
        return [f"{name} = rmm.mr.PoolMemoryResource(upstream)"]
    return [f"{name} = rmm.mr.PoolMemoryResource(", "    upstream,", *arguments, ")"]


def bin_sizes(options: Values) -> list[int]:
    if options["bins"]:
        return list(options["bins"])
    least, most = options["min_exp"], options["max_exp"]
    least = _DEFAULT_EXPONENTS[0] if least is None else least
    most = _DEFAULT_EXPONENTS[1] if most is None else most
    return [1 << exponent for exponent in range(least, most + 1)]


def _validate_binning(options: Values) -> None:
    _validate_pool(options)
    if options["bins"] and (options["min_exp"] is not None or options["max_exp"] is not None):
        raise InputError("give bins, or min_exp and max_exp, but not both")
    if not bin_sizes(options):
        raise InputError("min_exp is above max_exp (left out, they are {} and {})".format(*_DEFAULT_EXPONENTS))


def _build_binning(options: Values, lease: Lease) -> Resource:
    library = rmm().mr
    pool = lease.watched(_pool(options, lease))
    binning = library.BinningMemoryResource(pool)
    for size in dict.fromkeys(map(align_up, bin_sizes(options))):
        own = options["blocks"] != RMM_BLOCKS_A_CHUNK
        binning.add_bin(size, library.FixedSizeMemoryResource(pool, size, options["blocks"]) if own else None)
    return RmmResource(binning, lease)


def _binning_code(options: Values) -> list[str]:
    own = options["blocks"] != RMM_BLOCKS_A_CHUNK
    bin_resource = f", rmm.mr.FixedSizeMemoryResource(pool, size, {options['blocks']})" if own else ""
    return [
        *_pool_code(options, "pool"),
        "mr = rmm.mr.BinningMemoryResource(pool)",
        f"for size in {bin_sizes(options)}:",
        f"    mr.add_bin(size{bin_resource})",
    ]


def _resolve_fixed_size(options: Values, device: Device, demand: Demand) -> Values:
    if demand.largest_bytes > options["block"]:
        raise Unsupported(
            f"the largest request ({format_bytes(demand.largest_bytes)}) is above its block "
            f"({format_bytes(options['block'])}); set block= to at least that"
        )
    return options


def _build_fixed_size(options: Values, lease: Lease) -> Resource:
    return RmmResource(rmm().mr.FixedSizeMemoryResource(lease.upstream(), options["block"], options["blocks"]), lease)


def _validate_arena(options: Values) -> None:
    if options["size"] is not None and options["size"] < MIB:
        raise InputError("an arena is at least 1MiB")


def _resolve_arena(options: Values, device: Device, demand: Demand) -> Values:
    return {"size": options["size"] or align_down(device.free_bytes() // 2)}


POOL = Kind(
    "pool",
    "RMM's best-fit pool, which merges free neighbours",
    lambda options, lease: RmmResource(_pool(options, lease), lease),
    _POOL_OPTIONS,
    validate=_validate_pool,
    needs_gpu=_upstream_needs_gpu,
    resolve=_resolve_pool,
    code=_pool_code,
    best_fit_pool=True,
)
BINNING = Kind(
    "binning",
    "fixed-size bins for small requests, around a pool",
    _build_binning,
    (
        *_POOL_OPTIONS,
        Option("min_exp", whole_number(0, _MAX_EXPONENT), "the smallest bin is 2^min_exp bytes (18)"),
        Option("max_exp", whole_number(0, _MAX_EXPONENT), "the largest bin is 2^max_exp bytes (22)"),
        Option("bins", _bin_list, "exact bins, as in 4KiB+3MiB", show=lambda s: "+".join(map(exact_size, s))),
        _BLOCKS,
    ),
    validate=_validate_binning,
    needs_gpu=_upstream_needs_gpu,
    resolve=_resolve_pool,
    code=_binning_code,
    best_fit_pool=True,
)
FIXED_SIZE = Kind(
    "fixed_size",
    "blocks of one size, in constant time",
    _build_fixed_size,
    (Option("block", _block_size, "the size of every block", MIB, exact_size), _BLOCKS),
    resolve=_resolve_fixed_size,
    code=lambda o: [f"mr = rmm.mr.FixedSizeMemoryResource(upstream, {o['block']:_}, {o['blocks']})"],
)
ARENA = Kind(
    "arena",
    "RMM's arenas, one for each thread or stream",
    lambda options, lease: RmmResource(rmm().mr.ArenaMemoryResource(lease.upstream(), options["size"]), lease),
    (Option("size", _aligned_size, "taken whole at the start (half of free memory)", show=exact_size),),
    validate=_validate_arena,
    needs_gpu=gpu_only("RMM asks the driver for free memory when it builds one"),
    resolve=_resolve_arena,
)
