"""Ways to find an output, written against the decoders' protocols."""

from ablatory.search.beam import Beam
from ablatory.search.candidates import LengthBeam, MaskPredict, NoisyParallel
from ablatory.search.greedy import Greedy
from ablatory.search.single_pass import Argmax, Average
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
