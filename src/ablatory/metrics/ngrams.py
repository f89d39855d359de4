"""Clipped n-gram matches for a whole test set at once, by sorting instead of by dictionaries."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from ablatory.metrics.formulas import Array


def count_ngrams(
    outputs: Sequence[Sequence[str]], references: Sequence[Sequence[str]], orders: int
) -> Array:
    """(sentences, orders, 3): the n-grams of the output, of the reference, and of both.

    A sentence is a list of words, or a string of characters.
    """
    texts, size = [*outputs, *references], len(outputs)
    numbers = {symbol: at for at, symbol in enumerate(dict.fromkeys(chain.from_iterable(texts)))}
    symbols = np.fromiter(map(numbers.__getitem__, chain.from_iterable(texts)), np.int64)
    lengths = np.array(list(map(len, texts)), dtype=np.int64)
    owners, starts = np.repeat(np.arange(2 * size), lengths), np.arange(len(symbols))
    ends = np.cumsum(lengths)[owners]
    # An n-gram's name is its rank among all, and tells its sentence too.
    names, sentences = owners % size, np.arange(size)
    counts = np.zeros((size, orders, 3))
    for order in range(orders):
        fits = starts + order < ends[starts]
        starts, longer = starts[fits], names[fits] * len(numbers) + symbols[starts[fits] + order]
        distinct, names = np.unique(longer, return_inverse=True)
        sentences, in_output = sentences[distinct // max(1, len(numbers))], owners[starts] < size
        ours, theirs = (
            np.bincount(names[x], minlength=len(distinct)) for x in (in_output, ~in_output)
        )
        for place, found in enumerate((ours, theirs, np.minimum(ours, theirs))):
            counts[:, order, place] = np.bincount(sentences, found, minlength=size)
    return counts
