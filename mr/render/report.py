"""One HTML file that needs nothing else: findings, tables, figures, the address map and the environment."""

import base64
import io
import secrets
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import jinja2
import numpy as np
from matplotlib.colors import to_rgb
from matplotlib.image import imsave

from ..results.advice import AddressMap, Explanation, Fit, Tuning
from ..results.base import Environment
from ..results.model import Results
from ..units import format_bytes
from .explanation_page import explanation_page
from .fit_page import fit_page
from .page import Heading, Page, Table, printable, text_of
from .plots.advice import BLOCK_COLOUR
from .plots.gallery import plots_of
from .plots.style import styled
from .results_page import results_page
from .tuning_page import tuning_page

Reportable = Mapping[str, Results] | Fit | Explanation | Tuning


def _data_uri(media_type: str, content: bytes) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def _page(document: Reportable) -> tuple[Page, dict[str, Environment]]:
    match document:
        case Fit():
            return fit_page(document), {"": document.environment}
        case Explanation():
            return explanation_page(document), {"": document.environment}
        case Tuning():
            gpu = {"Confirmed on": document.confirmed_on} if document.confirmed_on else {}
            return tuning_page(document), {"Screened on": document.environment} | gpu
    page: Page = []
    for name, results in document.items():
        page += [Heading(name)] * bool(name) + results_page(results)
    return page, {name: results.environment for name, results in document.items()}


def _environment_table(environments: Mapping[str, Environment]) -> Table:
    facts = [
        {"device": str(each.device), **each.model_dump(exclude={"device", "packages"}), **each.packages}
        for each in environments.values()
    ]
    names = dict.fromkeys(name for each in facts for name in each)
    return Table(["", *environments], [[name, *(str(each.get(name) or "none") for each in facts)] for name in names])


def _map(space: AddressMap) -> dict[str, Any]:
    pixels = np.empty((len(space.occupancy), len(space.occupancy[0]), 4))
    pixels[..., :3], pixels[..., 3] = to_rgb(BLOCK_COLOUR), np.array(space.occupancy) / 100
    image = io.BytesIO()
    imsave(image, pixels[::-1].copy(), format="png", metadata={"Software": None})  # type: ignore[dict-item]
    return {"space": space, "backdrop": _data_uri("image/png", image.getvalue())}


def render_report(document: Reportable, baseline: str | None = None) -> str:
    page, environments = _page(document)
    space = document.address_map if isinstance(document, Explanation) else None
    with styled():  # as images, figures cannot run script whatever names they hold
        plots = (
            []
            if space
            else [(p.name, _data_uri("image/svg+xml", p.image("svg"))) for p in plots_of(document, baseline)]
        )
    templates = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    templates.filters |= {"printable": printable, "text_of": text_of, "bytes": format_bytes}
    template = templates.from_string(files(__package__).joinpath("report.html").read_text("utf-8"))
    return template.render(
        page=page,
        plots=plots,
        map=_map(space) if space else None,
        explanation=document if space else None,
        environment=_environment_table(environments),
        kind=lambda block: type(block).__name__,
        nonce=secrets.token_hex(12),
    )
