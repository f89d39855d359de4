"""`generate`."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from pathlib import Path

from ablatory.config.components import own_targets
from ablatory.config.compose import Composer, change
from ablatory.config.overrides import parse_override
from ablatory.config.schema import RunConfig
from ablatory.config.sources import find_source
from ablatory.errors import InputError
from ablatory.files import Paths, listed
from ablatory.notices import say
from ablatory.pipeline.catalog import StoredRun, find_run
from ablatory.pipeline.provenance import own_modules
from ablatory.pipeline.store import Store

LINES_AT_ONCE = 2000


def generate(
    run: str | Path, *overrides: str, lines: Iterable[str], config_dir: Paths = ()
) -> list[str]:
    """One output for each of `lines`, from a trained run."""
    if isinstance(lines, str):
        raise InputError("`lines` should be a list of sentences, not one string")
    return list(stream(run, overrides, lines, config_dir))


def stream(
    run: str | Path,
    overrides: Sequence[str],
    lines: Iterable[str],
    config_dir: Paths = (),
    at_once: int = LINES_AT_ONCE,
) -> Iterator[str]:
    stored, composer = find_run(run, Store()), Composer(listed(config_dir))
    trained, config = stored.trained(), _config(stored, overrides, composer)
    _find_own_code(stored, config, [*composer.import_roots, *stored.manifest["import_roots"]])

    import torch

    from ablatory.pipeline.translator import Translator
    from ablatory.training.hardware import choose_device

    if config.launcher.threads:
        torch.set_num_threads(config.launcher.threads)
    device = choose_device("cpu" if config.trainer.accelerator == "cpu" else "auto")
    translator = Translator(config, trained, device)
    remaining = iter(lines)
    while chunk := list(islice(remaining, at_once)):
        if cut := translator.count_too_long(chunk):
            say(
                f"{cut} lines were cut to the run's data.max_length={config.data.max_length} tokens"
            )
        yield from translator(chunk)


def _config(stored: StoredRun, texts: Sequence[str], composer: Composer) -> RunConfig:
    overrides = list(map(parse_override, texts))
    for override in overrides:
        if override.key.split(".")[0] not in ("search", "launcher"):
            raise InputError(
                f"{override.key} cannot change on a trained run; only `search` and `launcher` can"
            )
    choices = [override for override in overrides if composer.is_choice(override)]
    chosen = composer.groups(choices)
    # The launcher that trained the run says nothing about this machine.
    tree = stored.config.tree() | {
        key: chosen[key] for key in ["launcher", *(x.key for x in choices)]
    }
    return change(tree, [override for override in overrides if override not in choices])


def _find_own_code(stored: StoredRun, config: RunConfig, roots: list[str]) -> None:
    targets = list(own_targets([config.architecture(), config.search.identity()]))
    for target in targets:
        find_source(target, roots)
    if targets:
        sys.path.extend(root for root in roots if root not in sys.path)
    as_trained = (stored.store.record(stored.steps["train"]) or {})["settings"].get(
        "own_modules", {}
    )
    for target, found in own_modules(as_trained, roots).items():
        if found != as_trained[target]:
            say(f"warning: {target} has been edited since this run was trained")
