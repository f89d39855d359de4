"""Attention, positions, layers and the fused loss."""

from ablatory.nn.attention import KeyValues, causal_mask, padding_mask
from ablatory.nn.layers import DecoderLayer, LayerCache, Residual, final_norm, stack
from ablatory.nn.positions import (
    T5,
    Alibi,
    Complex,
    Learned,
    Positions,
    Relative,
    Rotary,
    Sinusoidal,
)
from ablatory.nn.scores import Additive, Cosine, Dot, General, ScaledDot, Score, SummaryOnly
from ablatory.nn.shape import Shape
from ablatory.nn.sublayers import FeedForward, GatedFeedForward, LayerNorm, RMSNorm
from ablatory.nn.watching import show_attention, show_choice, show_output, show_source, watched

__all__ = [
    "T5",
    "Additive",
    "Alibi",
    "Complex",
    "Cosine",
    "DecoderLayer",
    "Dot",
    "FeedForward",
    "GatedFeedForward",
    "General",
    "KeyValues",
    "LayerCache",
    "LayerNorm",
    "Learned",
    "Positions",
    "RMSNorm",
    "Relative",
    "Residual",
    "Rotary",
    "ScaledDot",
    "Score",
    "Shape",
    "Sinusoidal",
    "SummaryOnly",
    "causal_mask",
    "final_norm",
    "padding_mask",
    "show_attention",
    "show_choice",
    "show_output",
    "show_source",
    "stack",
    "watched",
]
