"""Attention, positions, layers and the fused loss."""

from ablatory.nn.positions import Learned, Positions, Rotary, Sinusoidal
from ablatory.nn.scores import ScaledDot, Score
from ablatory.nn.shape import Shape

__all__ = ["Learned", "Positions", "Rotary", "ScaledDot", "Score", "Shape", "Sinusoidal"]
