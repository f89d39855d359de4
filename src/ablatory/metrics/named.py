"""The packaged metrics by name, as `trainer.monitor` and `score --metric` take them."""

from collections.abc import Callable
from functools import partial

from ablatory.metrics.conventions import Conventions
from ablatory.metrics.geometry import Accuracy, TourLength
from ablatory.metrics.measurement import Metric
from ablatory.metrics.rouge import Rouge
from ablatory.metrics.translation import Bleu, Chrf, Ter

Build = Callable[[Conventions], Metric]

OF_TEXT: dict[str, Build] = {
    "bleu": Bleu,
    "chrf": Chrf,
    "chrfpp": partial(Chrf, word_order=2),
    "ter": Ter,
    **{kind: partial(Rouge, kind=kind) for kind in ("rouge1", "rouge2", "rougeL", "rougeLsum")},
}
NAMED: dict[str, Build] = {**OF_TEXT, "accuracy": Accuracy, "tour_length": TourLength}
