"""The tables of a head ablation as plain text, for the page and the terminal."""

from ablatory.files import Json
from ablatory.reporting.cells import Grid, number, title


def layer_name(head: Json) -> str:
    first, last = head["layers"][0], head["layers"][-1]
    return f"{head['kind'].capitalize()} {first}" + (f"–{last}" if last != first else "")


def metric_name(heads: Json) -> str:
    return title(heads["metric"]).removesuffix(" ↓")


def ranking(heads: Json) -> Grid:
    grid = [["Rank", "Layer", "Head", "Importance", "Δ [95% CI]"]]
    for each in sorted(heads["heads"], key=lambda head: head["rank"]):
        place = [str(each["rank"]), layer_name(each), str(each["head"])]
        grid.append([*place, number(each["importance"]), _change(each["masked"])])
    return grid


def ranking_legend(heads: Json) -> str:
    return (
        f"On {heads['sentences']['valid']:,} validation sentences. Importance is the mean of "
        "|∂ loss / ∂ gate| over them, scaled to unit length in each layer, so even an idle "
        f"layer has a head that ranks high. Δ is the change in {metric_name(heads)}, from "
        f"{number(heads['unmasked']['valid'])}, when that head alone is masked. Intervals count "
        "the noise of the sentences, not of seeds, and are not corrected for the number of heads."
    )


def pruning(heads: Json) -> Grid:
    grid = [["Pruned", "Validation", "Test", "Test Δ [95% CI]"]]
    for stage in heads["pruning"]:
        scores = [number(stage[split]["score"]) for split in ("valid", "test")]
        change = _change(stage["test"]) if stage["pruned"] else "baseline"
        grid.append([f"{stage['pruned']} ({stage['share']:.0%})", *scores, change])
    return grid


def pruning_legend(heads: Json) -> str:
    return (
        f"{metric_name(heads)} as the least important heads are masked, without retraining. The "
        "order comes from the validation sentences alone, so choose how far to prune by their "
        f"column, and report that of the {heads['sentences']['test']:,} test sentences."
    )


def _change(found: Json) -> str:
    low, high = found["interval"]
    return f"{found['delta']:+z.2f} [{low:+z.2f}, {high:+z.2f}]"
