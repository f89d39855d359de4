"""Trains the peer, transformers' Pegasus, in a plain loop on a run's own batches.

Usage: python benchmarks/peer.py RUN_FOLDER shipped|tuned. Prints one JSON object.
"""

import json
import resource
import sys
import time
from pathlib import Path

import torch
import torch.nn.functional as F
from transformers import PegasusConfig, PegasusForConditionalGeneration

from ablatory.config.schema import RunConfig
from ablatory.corpora.encoded import EncodedSplit
from ablatory.corpora.symbols import BOS, EOS, PAD
from ablatory.corpora.tokenizer import Tokenizer
from ablatory.pipeline.catalog import find_run
from ablatory.pipeline.store import Store
from ablatory.training.feed import Feed
from ablatory.training.hardware import cpu_has_bf16, tune_process
from ablatory.training.schedule import learning_rate


def pegasus(config: RunConfig, vocabulary: int, tuned: bool) -> torch.nn.Module:
    """The pre-norm member of the BART family, in the run's sizes."""
    size, heads = config.model, config.attention.heads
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
        decoder_start_token_id=BOS,
        use_cache=False,
        **({"attn_implementation": "eager"} if tuned else {}),
    )
    model: torch.nn.Module = PegasusForConditionalGeneration(settings)
    return model.train()


def train(folder: Path, tuned: bool) -> dict[str, float]:
    config = find_run(folder, Store()).config
    torch.set_num_threads(1)
    if tuned:
        tune_process(threads=1)
    model = pegasus(config, len(Tokenizer.load(folder / "prepare")), tuned)
    optimizer = torch.optim.AdamW(model.parameters(), betas=(0.9, 0.98), fused=True)
    feed = Feed(EncodedSplit(folder / "prepare", "train"), config)

    tokens, started = 0, time.perf_counter()
    for piece in feed.train_dataloader():
        source, target = piece.batch.source, piece.batch.target
        optimizer.param_groups[0]["lr"] = learning_rate(config.optim, piece.update, feed.total)
        with torch.autocast("cpu", torch.bfloat16, enabled=tuned and cpu_has_bf16()):
            logits = model(
                input_ids=source,
                attention_mask=source != PAD,
                decoder_input_ids=F.pad(target[:, :-1], (1, 0), value=BOS),
            ).logits
            loss = F.cross_entropy(
                logits.flatten(0, 1),
                target.flatten(),
                ignore_index=PAD,
                label_smoothing=config.optim.label_smoothing,
            )
        torch.autograd.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        tokens += piece.tokens
    return {
        "target_tokens": tokens,
        "seconds": time.perf_counter() - started,
        "parameters": sum(each.numel() for each in model.parameters() if each.requires_grad),
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
    }


if __name__ == "__main__":
    print(json.dumps(train(Path(sys.argv[1]), tuned=sys.argv[2] == "tuned")))
