"""The peer's model."""

import torch

from ablatory.recipes.seq2seq.config import RunConfig
from ablatory.text.symbols import BOS, EOS, PAD


def pegasus(config: RunConfig, vocabulary: int, eager: bool) -> torch.nn.Module:
    """The pre-norm member of the BART family, in the run's sizes."""
    from transformers import PegasusConfig, PegasusForConditionalGeneration

    size, heads = config.own_model.model, config.own_model.attention.heads
    settings = PegasusConfig(
        vocab_size=vocabulary,
        d_model=size.width,
        encoder_layers=size.encoder_layers,
        decoder_layers=size.decoder_layers,
        encoder_ffn_dim=size.ffn,
        decoder_ffn_dim=size.ffn,
        encoder_attention_heads=heads,
        decoder_attention_heads=heads,
        activation_function="relu",
        dropout=size.dropout,
        scale_embedding=True,
        pad_token_id=PAD,
        eos_token_id=EOS,
        forced_eos_token_id=EOS,
        decoder_start_token_id=BOS,
        use_cache=False,
        **({"attn_implementation": "eager"} if eager else {}),
    )
    model: torch.nn.Module = PegasusForConditionalGeneration(settings)
    return model.train()
