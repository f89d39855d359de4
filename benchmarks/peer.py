"""Trains the peer, transformers' Pegasus, in a plain loop on a run's own batches.

Usage: python benchmarks/peer.py RUN_FOLDER shipped|tuned [FIRST_WEIGHTS]. Prints one JSON object.
Given weights to start from, it is also scored.
"""

import json
import math
import resource
import sys
import time
from pathlib import Path
from typing import Any

import sacrebleu
import torch
import torch.nn.functional as F
from transformers import PegasusConfig, PegasusForConditionalGeneration

from ablatory.config.schema import RunConfig
from ablatory.corpora.corpus import corpus_of
from ablatory.corpora.encoded import EncodedSplit
from ablatory.corpora.symbols import BOS, EOS, PAD
from ablatory.corpora.tokenizer import Tokenizer
from ablatory.models.batching import pad
from ablatory.pipeline.catalog import find_run
from ablatory.pipeline.store import Store
from ablatory.training.feed import Feed
from ablatory.training.hardware import choose_device, choose_precision, tune_process
from ablatory.training.schedule import learning_rate


def pegasus(config: RunConfig, vocabulary: int, eager: bool) -> torch.nn.Module:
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
        forced_eos_token_id=EOS,
        decoder_start_token_id=BOS,
        use_cache=False,
        **({"attn_implementation": "eager"} if eager else {}),
    )
    model: torch.nn.Module = PegasusForConditionalGeneration(settings)
    return model.train()


def train(folder: Path, tuned: bool, first_weights: Path | None) -> dict[str, float]:
    config = find_run(folder, Store()).config
    torch.set_num_threads(1)
    torch.manual_seed(config.seed)
    if tuned:
        tune_process(threads=1)
    device = choose_device(config.trainer.accelerator)
    in_bf16 = tuned and choose_precision("auto", device) == "bf16-mixed"
    tokenizer = Tokenizer.load(folder / "prepare")
    model = pegasus(config, len(tokenizer), eager=tuned and device.type == "cpu").to(device)
    if first_weights:
        model.load_state_dict(torch.load(first_weights))
    groups: list[dict[str, Any]] = [
        {"params": [each for each in model.parameters() if each.dim() > 1]},
        {"params": [each for each in model.parameters() if each.dim() == 1], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(
        groups, betas=(0.9, 0.98), weight_decay=config.optim.weight_decay, fused=True
    )
    feed = Feed(EncodedSplit(folder / "prepare", "train"), config)

    tokens, started = 0, time.perf_counter()
    for piece in feed.train_dataloader():
        source, target = piece.batch.to(device)[:2]
        for group in optimizer.param_groups:
            group["lr"] = learning_rate(config.optim, piece.update, feed.total)
        with torch.autocast(device.type, torch.bfloat16, enabled=in_bf16):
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
        torch.nn.utils.clip_grad_norm_(
            model.parameters(), config.trainer.gradient_clip_val or math.inf
        )
        optimizer.step()
        optimizer.zero_grad()
        tokens += piece.tokens
    loss.item()  # waits for a GPU
    return {
        "target_tokens": tokens,
        "seconds": time.perf_counter() - started,
        "parameters": sum(each.numel() for each in model.parameters() if each.requires_grad),
        "peak_mb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024,
        **({"bleu": test_bleu(model.eval(), config, tokenizer)} if first_weights else {}),
    }


def test_bleu(model: Any, config: RunConfig, tokenizer: Tokenizer) -> float:
    """By greedy search, in batches of like lengths."""
    pairs = sorted(zip(*corpus_of(config).test.sides(), strict=True), key=lambda x: len(x[0]))
    sources, outputs = tokenizer.encode([source for source, _ in pairs]), list[str]()
    for start in range(0, len(sources), 128):
        source = pad(sources[start : start + 128]).to(model.device)
        limit = 2 * source.size(1) + 10
        found = model.generate(
            source, attention_mask=source != PAD, max_new_tokens=limit, use_cache=True
        )
        outputs += map(tokenizer.decode, found.tolist())
    references = [[target for _, target in pairs]]
    return sacrebleu.corpus_bleu(outputs, references, tokenize="none", force=True).score


if __name__ == "__main__":
    run, mode, *weights = sys.argv[1:]
    print(json.dumps(train(Path(run), mode == "tuned", Path(*weights) if weights else None)))
