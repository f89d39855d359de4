"""Ways to find an output, written against the decoders' protocols."""

from ablatory.search.beam import Beam
from ablatory.search.greedy import Greedy
from ablatory.search.translate import Search, translate

__all__ = ["Beam", "Greedy", "Search", "translate"]
