"""A metric by the name of its file in `conf/metrics`, outside any run."""

from collections.abc import Collection, Sequence
from typing import Any

from ablatory.config.components import Component
from ablatory.config.compose import Composer
from ablatory.config.overrides import Override
from ablatory.config.settings import validate
from ablatory.config.signatures import check_keywords
from ablatory.config.tree import apply, resolved
from ablatory.engine.own_code import OwnCode
from ablatory.errors import unknown
from ablatory.metrics import Conventions, Metric


def respelt(name: str, known: Collection[str]) -> str:
    """Return the known name for one that papers write, such as ROUGE-L; any other stays."""
    plain = name.lower().replace("-", "").replace("++", "pp")
    return name if name in known else {x.lower(): x for x in known}.get(plain, name)


def spelt_as_known(name: str, composer: Composer[Any]) -> str:
    known = composer.options("metrics")
    if (found := respelt(name, known)) in known:
        return found
    raise unknown("metric", name, known)


def metric_named(
    name: str, conventions: Conventions, composer: Composer[Any], overrides: Sequence[Override] = ()
) -> Metric:
    """Build a metric, with those of the `overrides` that are not another metric's."""
    tree = composer.groups([Override("metrics", [name := spelt_as_known(name, composer)])])
    for each in overrides:
        if each.group != "metrics" or each.key.startswith(f"metrics.{name}."):
            apply(tree, each)
    chosen = resolved(tree)
    component = validate(Component, next(iter(chosen["metrics"].values())), f"metrics.{name}")
    if component.is_own:
        arguments = component.arguments()
        check_keywords(component.target, arguments, f"metrics.{name}", 1, composer.import_roots)
    with OwnCode(composer.import_roots).importable():
        built: Metric = component.build(conventions)
    return built
