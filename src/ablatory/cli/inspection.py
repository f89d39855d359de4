"""What `inspect` found, as a person reads it."""

from ablatory.cli.terminal import _say, _table, _warn
from ablatory.files import Json
from ablatory.reporting.inspection import head_cells


def show(result: Json) -> None:
    if sentence := result["sentence"]:
        for key in ("source", "output", "reference"):
            if sentence[key] is not None:
                _say(f"{key.capitalize() + ':':<11}{sentence[key]}")
        _warn(sentence["warnings"])
        _say(f"Page: {sentence['page']}")
    if heads := result["heads"]:
        _table(head_cells.ranking(heads), numbers=(0, 2, 3, 4))
        _say(head_cells.ranking_legend(heads), "dim")
        _table(head_cells.pruning(heads), numbers=range(4))
        _say(head_cells.pruning_legend(heads), "dim")
        _say(f"{heads['metric']}: {heads['signature']}", "dim")
        _say(f"Page, with figures beside it: {heads['page']}")
