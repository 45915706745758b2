"""`plot`, `report`, `export` and `compare`: what can be done with results."""

import os
from collections.abc import Iterable
from pathlib import Path

from ..errors import InputError
from ..files import PathLike, check_writable, write_text
from ..render.exports import EXPORTS
from ..results.advice import Explanation, Fit, Tuning
from ..results.comparison import Comparison, compare_results
from ..results.inspection import Inspection
from ..results.loading import load_results
from ..results.model import Results
from ..specs import unknown_name

ResultsLike = Results | PathLike
Advice = Fit | Explanation | Tuning


def _loaded(results: ResultsLike) -> Results:
    return results if isinstance(results, Results) else load_results(results)


def _named(results: ResultsLike | Iterable[ResultsLike]) -> dict[str, Results]:
    """Each under its file's name, and numbered if that would not tell them apart."""
    sources = [results] if isinstance(results, Results | str | os.PathLike) else list(results)
    names = ["" if isinstance(source, Results) else Path(source).name for source in sources]
    if len(set(names)) < len(names):
        names = [f"{number}: {name}".rstrip(": ") for number, name in enumerate(names, 1)]
    return {name: _loaded(source) for name, source in zip(names, sources, strict=True)}


def plot(
    document: ResultsLike | Iterable[ResultsLike] | Advice | Inspection,
    folder: PathLike,
    *,
    baseline: str | None = None,
) -> list[Path]:
    """Writes a document's figures as PNG and SVG. `baseline` is the resource that speed-ups are over."""
    from ..render.plots.gallery import save_plots

    return save_plots(document if isinstance(document, Advice | Inspection) else _named(document), folder, baseline)


def report(
    document: ResultsLike | Iterable[ResultsLike] | Advice, output: PathLike, *, baseline: str | None = None
) -> None:
    """Writes one self-contained HTML file."""
    from ..render.report import render_report

    check_writable(output)
    write_text(output, render_report(document if isinstance(document, Advice) else _named(document), baseline))


def export(results: ResultsLike, format: str) -> str:
    """Results as json, csv, markdown, google-json or google-csv."""
    if format not in EXPORTS:
        raise unknown_name("format", format, EXPORTS)
    return EXPORTS[format](_loaded(results))


def compare(
    old: ResultsLike,
    new: ResultsLike | None = None,
    *,
    fail_time: float | None = None,
    fail_memory: float | None = None,
) -> Comparison:
    """Each cell's change. The gates are in percent, and `passed` says whether they held.

    Results that were measured with `compare_to` hold both sides, and are given alone.
    """
    if new is not None:
        return compare_results(_loaded(old), _loaded(new), fail_time, fail_memory)
    if (both := _loaded(old)).compared_to is None:
        raise InputError("give two files to compare, or one that was measured with --compare-to")
    return compare_results(both.compared_to, both, fail_time, fail_memory)
