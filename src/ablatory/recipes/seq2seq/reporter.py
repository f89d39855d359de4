"""What the reports of sequence models say beyond their scores."""

from collections.abc import Iterable, Iterator
from functools import cache
from typing import TYPE_CHECKING

from ablatory.analysis.cells import Grid, number
from ablatory.analysis.documents import Summary
from ablatory.analysis.reporter import Reporter
from ablatory.analysis.table import Row, StudyTable
from ablatory.engine.result import Result
from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.metrics.output_faults import DESCRIPTIONS, harming
from ablatory.recipes.seq2seq.examples import pick_examples, show_examples
from ablatory.recipes.seq2seq.released import link_teachers, mark_added_seeds, spell_out_defaults
from ablatory.recipes.seq2seq.stored import CORPUS_FORMULAS
from ablatory.recipes.seq2seq.warnings import has_not_learnt, kind_of_loss, own_warnings
from ablatory.reports.document import Block, Heading, Table

if TYPE_CHECKING:
    from ablatory.recipes.seq2seq.composer import Seq2SeqComposer

TITLES = {
    "bleu": "BLEU",
    "bleu_tok": "Tokenised BLEU",
    "bleu_compound": "Compound-split BLEU",
    "bleu_detok": "Detokenised BLEU",
    "chrf": "chrF",
    "chrfpp": "chrF++",
    "ter": "TER",
    "ppl": "PPL",
    "bertscore": "BERTScore",
    "comet": "COMET",
    **{f"rouge{kind}": f"ROUGE-{kind}" for kind in ("1", "2", "L", "Lsum")},
    "accuracy": "Accuracy",
    "coverage": "Coverage",
    "validity": "Validity",
    "tour_length": "Tour length",
    "tour_gap": "Tour gap (%)",
}

LOWER_IS_BETTER = ("loss", "ppl", "ter", "tour_length", "tour_gap")
OUTPUTS = {
    "repeated": "Repeated words, %",
    "length_ratio": "Length / reference",
    "empty": "Empty",
    "zero_fertilities": "All-zero plans",
    "passes": "Passes",
    "accepted": "Tokens a pass",
    "empty_drafts": "Empty drafts",
}


class Seq2SeqReporter(Reporter):
    example, rate, may_ignore_seed = "sentence", "optim.lr", False
    titles, in_percent = TITLES, TITLES.keys() - {"tour_length"}
    formulas, faults = CORPUS_FORMULAS, DESCRIPTIONS
    off_at_zero = ("model.lora_rank", "search.block", "search.top_k")

    def warnings(self, table: StudyTable) -> Iterable[str]:
        return own_warnings(table)

    def sections(self, summary: Summary, examples: list[Json]) -> Iterator[Block]:
        yield from show_examples(summary, examples)
        is_of_test = summary["layout"].get("split") != "valid"
        if is_of_test and any(row["outputs"] for row in summary["rows"]):
            yield from [Heading("Test outputs"), Table(_symptoms(summary))]

    def pick_examples(
        self, table: StudyTable, count: int | None, earlier: list[Json]
    ) -> list[Json]:
        return pick_examples(table, count, earlier)

    def lower_is_better(self, metric: str) -> bool:
        return metric in LOWER_IS_BETTER

    def setting(self, row: Row, key: str) -> str:
        """Name a group's option, and give a null the value that it stands for."""
        config = next((x.config for x in row.replicates if x.config), {})
        model, attention = config.get("model", {}), config.get("attention")
        if key == "model.layers" and "decoder_layers" in model:
            return "+".join(
                dict.fromkeys(str(model[f"{x}_layers"]) for x in ("encoder", "decoder"))
            )
        group, _, name = key.partition(".")
        if attention and group == "attention" and name in ("key_width", "value_width"):
            return str(attention.get(name) or model["width"] // attention["heads"])
        if (found := super().setting(row, key)) or name or not config:
            return found
        return _composer().option_of(key, _composer().groups([]) | config) or ""

    def has_not_learnt(self, row: Row) -> bool:
        return has_not_learnt(row)

    def should_agree(self, first: Row, second: Row) -> bool:
        ours, theirs = first.settings("search"), second.settings("search")
        return ours != theirs and "speed" in ours.get("provides", []) + theirs.get("provides", [])

    def harmful_faults(self, result: Result, metric: str) -> set[str]:
        return harming(result.faults, result.measurements[metric])

    def kind_of_loss(self, row: Row) -> str:
        groups = {group: row.settings(group) for group in ("decoder", "tokenizer")}
        return kind_of_loss(groups, row.runs[0].details.get("vocabulary"))

    def complete(self, table: StudyTable, is_first_release: bool) -> None:
        for row in table.rows:
            for run in row.runs:
                if lacking := {"data", "dropped", "cut", "seen_in_training"} - run.details.keys():
                    raise InputError(
                        f"a run of '{row.label}' is damaged: it lacks {', '.join(sorted(lacking))}"
                    )
        link_teachers(table)
        if is_first_release:
            spell_out_defaults(table)
        if is_first_release and table.half_width:
            mark_added_seeds(table)


@cache
def _composer() -> "Seq2SeqComposer":
    from ablatory.recipes.seq2seq.composer import Seq2SeqComposer  # it waits for Hydra

    return Seq2SeqComposer()


def _symptoms(results: Summary) -> Grid:
    keys = dict.fromkeys(key for row in results["rows"] for key in row["outputs"] or {})
    grid = [["Row", *(OUTPUTS.get(key, key) for key in keys)]]
    for row in results["rows"]:
        grid.append([row["label"], *(number((row["outputs"] or {}).get(key)) for key in keys)])
    return grid
