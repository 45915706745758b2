"""Every name, argument, flag and JSON key of commit eae46f7. The fixture was made from it and is never regenerated."""

import inspect
import json
from importlib import import_module

import pytest

import mrbench
from mrbench.api.advising import AdviceOptions
from mrbench.api.fixture import benchmark_cell
from mrbench.cli.main import cli
from mrbench.measure_options import DECLARATIONS
from mrbench.resources.registry import KINDS
from mrbench.workloads.registry import WORKLOADS
from tests.support import ROOT, trace_of

RELEASED = json.loads((ROOT / "tests/fixtures/interface-eae46f7.json").read_text())


def cases(section):
    return pytest.mark.parametrize(
        ("name", "words"), [(name, text.split()) for name, text in RELEASED[section].items()]
    )


@cases("functions")
def test_a_released_call_still_binds(name, words):
    """A word is `name` if it is required, `name=` if not, and starts with `*` if it is keyword-only."""
    function = mrbench
    for part in name.split("."):
        function = getattr(function, part)
    signature = inspect.signature(function)
    names = [word.strip("*=") for word in words]
    positional = [word.strip("=") for word in words if not word.startswith("*")]
    assert list(signature.parameters)[: len(positional)] == positional
    assert set(names) <= signature.parameters.keys()
    signature.bind(**dict.fromkeys(names))
    signature.bind(**dict.fromkeys(word.strip("*") for word in words if not word.endswith("=")))


@cases("classes")
def test_classes_keep_their_members(name, words):
    assert inspect.isclass(getattr(mrbench, name))
    assert [word for word in words if not hasattr(getattr(mrbench, name), word)] == []


@cases("flags")
def test_commands_keep_their_flags(name, words):
    assert set(words) <= {flag for parameter in cli.commands[name].params for flag in parameter.opts}


@cases("documents")
def test_documents_keep_their_keys(name, words):
    module, model = name.split(".")
    assert set(words) <= getattr(import_module(f"mrbench.results.{module}"), model).model_fields.keys()


@pytest.mark.parametrize(("section", "registry"), [("resources", KINDS), ("workloads", WORKLOADS)])
def test_specs_keep_their_options(section, registry):
    for name, options in RELEASED[section].items():
        assert set(options.split()) <= {option.name for option in registry[name].options}


def test_keywords_are_still_taken():
    measuring, advice, fixture = (
        set(RELEASED["keywords"][name].split()) for name in ("measuring", "advice", "fixture")
    )
    assert advice <= AdviceOptions.__annotations__.keys()
    own = inspect.signature(benchmark_cell).parameters.keys()
    assert fixture <= own | {name for name, option in DECLARATIONS.items() if option.in_fixture}
    results = mrbench.replay(trace_of(8), "cuda", **dict.fromkeys(measuring) | {"device": "sim"})
    assert (results[0].status, results.method.budget_s) == ("ok", 1.0)
