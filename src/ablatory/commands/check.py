"""`check`."""

import traceback

from ablatory.config.overrides import parse_override
from ablatory.engine.own_code import OwnCode
from ablatory.errors import InputError
from ablatory.files import Json, Paths, listed
from ablatory.hyperparameters import is_pretrained
from ablatory.recipes.seq2seq.composer import Seq2SeqComposer


def check(*overrides: str, config_dir: Paths = ()) -> Json:
    """Put a small model with these components through the contract that the packaged ones pass."""
    import torch

    from ablatory.recipes.seq2seq.contract.checks import checks_for
    from ablatory.recipes.seq2seq.contract.subject import SMALL, Subject

    composer = Seq2SeqComposer(listed(config_dir))
    parsed = list(map(parse_override, (*SMALL, *overrides)))
    if is_pretrained(composer.groups(composer.choices(parsed))["model"]):
        raise InputError("`check` tests a model's parts, and model=pretrained has none to swap")
    config = composer.compose(parsed)
    if not config.search.stands_alone:
        raise InputError(
            "`check` has no teacher, drafter or metric; choose a search that needs none"
        )
    code = OwnCode(composer.import_roots)
    code.packages(
        component.target for component in config.components().values() if component.is_own
    )
    outcomes = []
    with code.importable(), torch.random.fork_rng(devices=[]):
        for each in checks_for(config):
            try:
                each(Subject(config))
                error = None
            except Exception as fault:
                error = str(fault) if isinstance(fault, AssertionError) else traceback.format_exc()
            name = each.__name__.replace("_", " ")
            outcomes.append({"name": name, "passed": error is None, "error": error})
    return {"format": 1, "passed": all(x["passed"] for x in outcomes), "checks": outcomes}
