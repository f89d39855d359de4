"""The tables of a head ablation as plain text, for the page and the terminal."""

from ablatory.analysis.cells import Grid, Scale, number
from ablatory.files import Json
from ablatory.recipes.seq2seq.reporter import Seq2SeqReporter


def layer_name(head: Json) -> str:
    first, last = head["layers"][0], head["layers"][-1]
    return f"{head['kind'].capitalize()} {first}" + (f"–{last}" if last != first else "")


def scale_of(heads: Json) -> Scale:
    """Return the scale of a report whose rows are the stages of pruning."""
    cells = [stage["test"] | {"mean": stage["test"]["score"]} for stage in heads["pruning"]]
    wording = Seq2SeqReporter().wording([heads["metric"]])
    return Scale(heads["metric"], wording, heads["lower_is_better"], cells)


def ranking(heads: Json) -> Grid:
    scale = scale_of(heads)
    grid = [["Rank", "Layer", "Head", "Importance", "Δ [95% CI]"]]
    for each in sorted(heads["heads"], key=lambda head: head["rank"]):
        place = [str(each["rank"]), layer_name(each), str(each["head"])]
        grid.append([*place, number(each["importance"]), scale.delta(each["masked"])])
    return grid


def ranking_legend(heads: Json) -> str:
    scale = scale_of(heads)
    return (
        f"On {heads['sentences']['valid']:,} validation sentences. Importance is the mean of "
        "|∂ loss / ∂ gate| over them, scaled to unit length in each layer, so even an idle "
        f"layer has a head that ranks high. Δ is the change in {scale.name}, from "
        f"{scale.plain(heads['unmasked']['valid'])}, when that head alone is masked. Intervals "
        "count the noise of the sentences, not of seeds, and are not corrected for their number."
    )


def pruning(heads: Json) -> Grid:
    scale = scale_of(heads)
    grid = [["Pruned", "Validation", "Test", "Test Δ [95% CI]"]]
    for stage in heads["pruning"]:
        scores = [scale.plain(stage[split]["score"]) for split in ("valid", "test")]
        change = scale.delta(stage["test"]) if stage["pruned"] else "baseline"
        grid.append([f"{stage['pruned']} ({stage['share']:.0%})", *scores, change])
    return grid


def pruning_legend(heads: Json) -> str:
    return (
        f"{scale_of(heads).name} as the least important heads are masked, without retraining. The "
        "order comes from the validation sentences alone, so choose how far to prune by their "
        f"column, and report that of the {heads['sentences']['test']:,} test sentences."
    )
