"""The Google Benchmark flags that scripts written for RMM's benchmark binary pass."""

import re
from dataclasses import dataclass
from typing import Any

import click

from ..errors import InputError
from .options import FILE, together

_FORMAT = click.Choice(["console", "json", "csv"], case_sensitive=False)

google_options = together(
    click.option(
        "--benchmark_filter",
        metavar="REGEX",
        help="Run the benchmarks whose names match, or with a leading - the rest.",
    ),
    click.option("--benchmark_repetitions", type=int, metavar="N", help="As --repetitions."),
    click.option("--benchmark_min_time", metavar="SECONDS", help="As --budget; 0.5 or 0.5s."),
    click.option(
        "--benchmark_list_tests",
        type=bool,
        is_flag=False,
        flag_value=True,
        default=False,
        help="Print the benchmarks' names and stop.",
    ),
    click.option("--benchmark_format", type=_FORMAT, default="console", help="What to print."),
    click.option("--benchmark_out", type=FILE, metavar="FILE", help="Also write Google Benchmark's output here."),
    click.option(
        "--benchmark_out_format", type=_FORMAT, default="json", help="The format of that file.  [default: json]"
    ),
)


@dataclass(frozen=True)
class GoogleFlags:
    list_tests: bool
    format: str
    out: str | None
    out_format: str

    @classmethod
    def take(cls, options: dict[str, Any]) -> "GoogleFlags":
        """Removes the flags from `options`, and puts in mrbench's own where they mean the same."""
        options["filter"] = options.pop("benchmark_filter")
        if (repetitions := options.pop("benchmark_repetitions")) is not None:
            options["repetitions"] = repetitions
        if (seconds := options.pop("benchmark_min_time")) is not None:
            if not re.fullmatch(r"(\d+\.?\d*|\.\d+)(e-?\d+)?s?", seconds):
                raise InputError(f"--benchmark_min_time={seconds} should be seconds, as in 0.5s, and not a count")
            options["budget"] = float(seconds.removesuffix("s")) or 1e-9
        return cls(*(options.pop(f"benchmark_{name}") for name in ("list_tests", "format", "out", "out_format")))
