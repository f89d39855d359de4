"""The source's first sentence as its summary, which a model must beat to be of any use."""

from ablatory.metrics.rouge import sentences
from ablatory.pipeline.planner import Run
from ablatory.pipeline.record import Record
from ablatory.reporting.layout import Replicate, Row, Text, full_label
from ablatory.studies.texts import Texts

LINE = "Lead sentence"


def lead_row(baseline: Run, column: str | None, texts: Texts) -> Row:
    config, planner = baseline.config, texts.planner
    test, conventions = texts.test(config), planner.corpus(config)[1]
    outputs = ["".join(sentences(source)[:1]) for source in test.sources]
    with planner.own_code.importable():
        metrics = {name: metric.build(conventions) for name, metric in config.metrics.items()}
        record = Record.of_outputs(outputs, test, metrics, conventions.task)
    only = Replicate(record.own_id, seed=None, record=record, text=lambda: Text(test, outputs))
    return Row(full_label(LINE, column), [only], column=column, line=LINE)
