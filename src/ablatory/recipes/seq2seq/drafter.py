"""The run that drafts for speculative decoding."""

from collections.abc import Sequence

from ablatory.config.overrides import Override
from ablatory.config.tree import flatten
from ablatory.errors import InputError
from ablatory.files import Json
from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.recipes.seq2seq.teacher import STUDENTS_ALONE

OTHER_VOCABULARY = (
    "the drafter has another vocabulary than this run, so its tokens would mean nothing; "
    "give both the same corpus and tokenizer"
)


def drafters_overrides(config: RunConfig, overrides: Sequence[Override]) -> list[Override]:
    """Return the run's overrides, less its decoder, search and teacher, then the drafter's."""
    own = [
        Override.of(*pair)
        for pair in flatten(config.search.drafter["overrides"], whole=True).items()
    ]
    if any(each.key == "search" and each.value == "speculative" for each in own):
        raise InputError("a drafter cannot have a drafter; give it another search")
    return [*(x for x in overrides if x.group not in STUDENTS_ALONE), *own]


def drafting_search(drafter: RunConfig) -> Json:
    """Return the drafter's own search, or its cheapest one if that needs further models."""
    search = drafter.search if drafter.search.stands_alone else drafter.decoder.validate_with
    return search.identity()
