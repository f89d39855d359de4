"""Refuses a config that cannot work, before anything runs."""

from ablatory.config.schema import RunConfig
from ablatory.config.settings import validate
from ablatory.errors import InputError
from ablatory.files import Json


def check_config(tree: Json) -> RunConfig:
    config = validate(RunConfig, tree)
    _check_components(config)
    _check_heads(config)
    _check_positions(config)
    _check_trainer(config)
    return config


def _check_components(config: RunConfig) -> None:
    components = config.components()
    provided = {ability for component in components.values() for ability in component.provides}
    for key, component in components.items():
        component.arguments(where=key)
        if lacking := [need for need in component.needs if need not in provided]:
            raise InputError(
                f"{key} ({component.target}) needs '{lacking[0]}', which no other chosen "
                f"component lists under `provides`; choose another {key}, or one that provides it"
            )


def _check_heads(config: RunConfig) -> None:
    width, heads, kv_heads = config.model.width, config.attention.heads, config.attention.kv_heads
    if width % heads:
        raise InputError(f"attention.heads={heads} must divide model.width={width}; change either")
    if kv_heads and heads % kv_heads:
        raise InputError(
            f"attention.kv_heads={kv_heads} must divide attention.heads={heads}; change either"
        )


def _check_positions(config: RunConfig) -> None:
    positions, head_width = config.positions, config.model.width // config.attention.heads
    if positions.target == "ablatory.nn.Rotary" and head_width % 2:
        raise InputError(
            f"positions=rope turns pairs of channels, but model.width / attention.heads is "
            f"{head_width}; make it even"
        )
    if positions.target == "ablatory.nn.Learned":
        covered, longest = positions.arguments()["max_length"], config.data.max_length
        if covered <= longest:
            raise InputError(
                f"positions.max_length={covered} must exceed data.max_length={longest}; "
                "change either"
            )


def _check_trainer(config: RunConfig) -> None:
    trainer = config.trainer
    if trainer.max_epochs is None and trainer.max_steps is None:
        raise InputError("training has no end: set trainer.max_epochs or trainer.max_steps")
    if trainer.devices * trainer.num_nodes > 1:
        raise InputError(
            "a run trains on one device: leave trainer.devices and trainer.num_nodes at 1, "
            "and use launcher.workers to train several runs at once"
        )
