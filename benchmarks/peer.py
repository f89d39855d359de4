"""Trains the peer, transformers' Pegasus, in a plain loop on what `handover.py` has saved.

Usage: python benchmarks/peer.py FILE shipped|tuned [score]. Prints one JSON object.
"""

import json
import math
import sys
import time
from pathlib import Path
from typing import Any

import sacrebleu
import torch
import torch.nn.functional as F
from pegasus import pegasus
from torch import Tensor

from ablatory.text.symbols import BOS, PAD
from ablatory.text.tokenizer import Tokenizer
from ablatory.training.hardware import choose_device, choose_precision, tune_worker


def train(given: dict[str, Any], tuned: bool, scored: bool) -> dict[str, float]:
    config, tokenizer = given["config"], Tokenizer(given["tokenizer"])
    torch.set_num_threads(1)
    torch.manual_seed(config.seed)
    if tuned:
        tune_worker(threads=1)
    device, optim = choose_device(config.trainer.accelerator), config.optim
    in_bf16 = tuned and choose_precision("auto", device) == "bf16-mixed"
    model = pegasus(config, len(tokenizer), eager=tuned and device.type == "cpu").to(device)
    model.load_state_dict(given.pop("weights"))
    groups: list[dict[str, Any]] = [
        {"params": [each for each in model.parameters() if each.dim() > 1]},
        {"params": [each for each in model.parameters() if each.dim() == 1], "weight_decay": 0},
    ]
    optimizer = torch.optim.AdamW(
        groups, betas=optim.betas, eps=optim.eps, weight_decay=optim.weight_decay, fused=True
    )
    limit, started = config.trainer.gradient_clip_val or math.inf, time.perf_counter()
    for source, target, rate in given["updates"]:
        for group in optimizer.param_groups:
            group["lr"] = rate
        with torch.autocast(device.type, torch.bfloat16, enabled=in_bf16):
            loss = loss_of(model, source.to(device), target.to(device), optim.label_smoothing)
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(model.parameters(), limit)
        optimizer.step()
        optimizer.zero_grad()
    loss.item()  # waits for a GPU
    return {
        "seconds": time.perf_counter() - started,
        "target_tokens": sum(int((target != PAD).sum()) for _, target, _ in given["updates"]),
        "parameters": sum(each.numel() for each in model.parameters() if each.requires_grad),
        "peak_mb": own_peak_megabytes(),
        **({"bleu": bleu_on_test(model.eval(), tokenizer, *given["test"])} if scored else {}),
    }


def own_peak_megabytes() -> float:
    """`getrusage` would start from the parent's."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def loss_of(model: Any, source: Tensor, target: Tensor, smoothing: float) -> Tensor:
    before = F.pad(target[:, :-1], (1, 0), value=BOS)
    logits = model(input_ids=source, attention_mask=source != PAD, decoder_input_ids=before).logits
    return F.cross_entropy(
        logits.flatten(0, 1), target.flatten(), ignore_index=PAD, label_smoothing=smoothing
    )


def bleu_on_test(
    model: Any, tokenizer: Tokenizer, batches: list[Tensor], references: list[str]
) -> float:
    """By greedy search within our limits of length, on tokenised text."""
    outputs: list[str] = []
    for source in (each.to(model.device) for each in batches):
        limits = (2 * ((source != PAD).sum(1) - 1) + 10).tolist()
        found = model.generate(
            source, attention_mask=source != PAD, max_new_tokens=max(limits) + 1, use_cache=True
        )
        rows = zip(found[:, 1:].tolist(), limits, strict=True)
        outputs += (tokenizer.decode(row[:limit]) for row, limit in rows)
    return sacrebleu.corpus_bleu(outputs, [references], tokenize="none", force=True).score


if __name__ == "__main__":
    file, mode, *more = sys.argv[1:]
    print(json.dumps(train(torch.load(file, weights_only=False), mode == "tuned", "score" in more)))
