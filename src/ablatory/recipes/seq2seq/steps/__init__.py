"""The steps of a sequence-to-sequence run."""

from collections.abc import Sequence

from ablatory.recipes.seq2seq.steps.align import Align
from ablatory.recipes.seq2seq.steps.backtranslate import Backtranslate, Join
from ablatory.recipes.seq2seq.steps.decode import Decode
from ablatory.recipes.seq2seq.steps.distil import Distil
from ablatory.recipes.seq2seq.steps.job import Seq2SeqStep
from ablatory.recipes.seq2seq.steps.likelihood import Likelihood
from ablatory.recipes.seq2seq.steps.prepare import Prepare
from ablatory.recipes.seq2seq.steps.score import Score
from ablatory.recipes.seq2seq.steps.train import Finetune, Train

KINDS: Sequence[type[Seq2SeqStep]] = (
    Prepare,
    Backtranslate,
    Join,
    Distil,
    Align,
    Train,
    Finetune,
    Decode,
    Likelihood,
    Score,
)
"""The kinds of step, in the order in which a run takes them."""
