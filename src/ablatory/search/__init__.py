"""Ways to find an output, written against the decoders' protocols."""

from ablatory.search.parallel import Argmax, Average, LengthBeam, MaskPredict, NoisyParallel
from ablatory.search.stepwise import Beam, Greedy
from ablatory.search.translate import Search, translate

__all__ = [
    "Argmax",
    "Average",
    "Beam",
    "Greedy",
    "LengthBeam",
    "MaskPredict",
    "NoisyParallel",
    "Search",
    "translate",
]
