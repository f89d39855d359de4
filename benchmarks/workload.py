"""The reference workload, and how to run it in a process of its own."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

from ablatory.config.overrides import parse_override
from ablatory.recipes.seq2seq.composer import Seq2SeqComposer
from ablatory.recipes.seq2seq.config import RunConfig

PEER = str(Path(__file__).with_name("peer.py"))
PEERS = {"shipped": "transformers as it ships", "tuned": "transformers tuned by hand"}
VOCABULARY = 8000
WORKLOAD = f"""data=multi30k data.tokenized=true tokenizer.vocab_size={VOCABULARY} model.width=128
    model.ffn=256 model.encoder_layers=4 model.decoder_layers=4 model.dropout=0.1 attention.heads=4
    optim.batch_tokens=2048""".split()


def config_of(*overrides: str) -> RunConfig:
    return Seq2SeqComposer().compose(list(map(parse_override, [*WORKLOAD, *overrides])))


def pin_to_one_core() -> None:
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])


def call(home: str, *words: str) -> Any:
    """What Python prints as JSON, given these arguments, in this folder and its store."""
    environment = {**os.environ, "ABLATORY_HOME": f"{home}/runs", "WANDB_MODE": "offline"}
    if "ABLATORY_DATA" in environment:
        environment["ABLATORY_DATA"] = os.path.abspath(environment["ABLATORY_DATA"])
    command = [sys.executable, *words]
    done = subprocess.run(command, env=environment, cwd=home, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)
