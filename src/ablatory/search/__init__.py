"""Ways to find an output, written against the decoders' protocols."""

from ablatory.search.ctranslate2 import CTranslate2
from ablatory.search.diffusion import Denoise, Threshold
from ablatory.search.graph import Lookahead, Viterbi
from ablatory.search.parallel import Argmax, Average, LengthBeam, MaskPredict, NoisyParallel
from ablatory.search.sampling import MinimumRisk, Sample
from ablatory.search.speculative import Speculative
from ablatory.search.stepwise import Beam, Greedy
from ablatory.search.translate import Candidate, Search, translate

__all__ = [
    "Argmax",
    "Average",
    "Beam",
    "CTranslate2",
    "Candidate",
    "Denoise",
    "Greedy",
    "LengthBeam",
    "Lookahead",
    "MaskPredict",
    "MinimumRisk",
    "NoisyParallel",
    "Sample",
    "Search",
    "Speculative",
    "Threshold",
    "Viterbi",
    "translate",
]
