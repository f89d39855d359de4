"""What a recipe adds to its reports."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, ClassVar

from ablatory.analysis.documents import Summary, Wording
from ablatory.config.overrides import spell
from ablatory.config.tree import flatten
from ablatory.engine.result import Result
from ablatory.engine.runs import packaged_recipe
from ablatory.files import Json
from ablatory.measurement import FORMULAS, Formula

if TYPE_CHECKING:
    from ablatory.analysis.table import Row, StudyTable
    from ablatory.reports.document import Block

LOWER_WORDS = "loss error err mse rmse mae mape nll ppl perplexity wer cer fid regret ece brier"
HIGHER_WORDS = (
    "accuracy acc f1 precision recall auc auroc auprc iou miou dice mcc r2 "
    "reward ndcg mrr psnr ssim"
)
TURNING_WORDS = {"neg", "negative", "minus", "inverse", "gap", "drop", "reduction", "delta", "std"}
"""With one of these, as in `neg_loss` or `accuracy_drop`, a name no longer has a direction."""


class Reporter:
    """A recipe's names, warnings and sections. This one has none, and suits any result.

    class Mine(Reporter):
        def warnings(self, table):
            if any(row.settings("data").get("fraction", 1) < 1 for row in table.rows):
                yield "Some rows saw a part of the data."
    """

    example: ClassVar[str] = "example"
    """What one item of a test set is called."""
    titles: ClassVar[Mapping[str, str]] = {}
    in_percent: ClassVar[Collection[str]] = ()
    formulas: ClassVar[Mapping[str, Formula]] = FORMULAS
    faults: ClassVar[Mapping[str, str]] = {}
    """How to go on after "the outputs", for each of a result's `faults`."""
    rate: ClassVar[str | None] = None
    """The key of the learning rate. With one, a row that collapses is tried at a lower rate."""
    off_at_zero: ClassVar[tuple[str, ...]] = ()
    """Keys whose 0 chooses another method, and so lies on no curve with their other values."""
    may_ignore_seed: ClassVar[bool] = True
    """Whether seeds with equal results may mean that the code never used its seed."""

    def warnings(self, table: "StudyTable") -> Iterable[str]:
        """Say what could mislead the table's reader."""
        return ()

    def sections(self, summary: Summary, examples: list[Json]) -> Iterable["Block"]:
        """Return blocks for the page, which stand after its figures."""
        return ()

    def pick_examples(
        self, table: "StudyTable", count: int | None, earlier: list[Json]
    ) -> list[Json]:
        """Return up to `count` test examples for each comparison, for `sections` to show."""
        return []

    def lower_is_better(self, metric: str) -> bool | None:
        """Give the direction of a well-known name."""
        words = set(re.split(r"[^a-z0-9]+", metric.lower()))
        lower, higher = (bool(words & set(known.split())) for known in (LOWER_WORDS, HIGHER_WORDS))
        return None if lower == higher or words & TURNING_WORDS else lower

    def setting(self, row: "Row", key: str) -> str:
        """Write a row's value of a key, for a column of settings. It is empty if there is none."""
        configs = (flatten(x.config) for x in row.replicates if x.config)
        if key in (values := next(configs, {})):
            return spell(values[key])
        words = (word.partition("=") for word in [*row.levels.values(), *row.overrides])
        return {name.lstrip("+"): text for name, _, text in words}.get(key, "")

    def has_not_learnt(self, row: "Row") -> bool:
        return False

    def should_agree(self, first: "Row", second: "Row") -> bool:
        """Tell whether two rows are routes to the same outputs, so that no warning is due."""
        return False

    def harmful_faults(self, result: Result, metric: str) -> set[str]:
        return set(result.faults)

    def kind_of_loss(self, row: "Row") -> str:
        """Name what a row's loss measures. Only losses of the same name compare."""
        return "Loss"

    def complete(self, table: "StudyTable", is_first_release: bool) -> None:
        """Work out what a stored report has left out."""

    def title(self, metric: str) -> str:
        return self.titles.get(metric, metric)

    def wording(self, metrics: Iterable[str]) -> Wording:
        titles = {name: self.title(name) for name in metrics}
        in_percent = [name for name in titles if name in self.in_percent]
        return {"example": self.example, "titles": titles, "in_percent": in_percent}


def reporter_of(recipe: str) -> Reporter:
    """Return a packaged recipe's reporter, and the plain one for a user's."""
    found: Reporter = each.reporter if (each := packaged_recipe(recipe)) else Reporter()
    return found
