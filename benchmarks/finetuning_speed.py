"""Fine-tuning against transformers' `Seq2SeqTrainer`, on the same batches and one pinned core.

Needs the `benchmark` extra, Multi30k, Linux, and a machine that is doing nothing else.
"""

import argparse
import json
import sys
import tempfile
import time
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from tables import print_table
from workload import call, pin_to_one_core

from ablatory.text.batches import BatchOrder
from ablatory.text.encoded import EncodedSplit
from ablatory.text.symbols import RESERVED

MODEL = "google-t5/t5-small"


def peer(run: dict[str, Any]) -> float:
    """Return the seconds that the trainer takes over the run's batches, with its settings."""
    import peft
    import torch
    import transformers as tf

    torch.set_num_threads(1)
    config, split = run["config"], EncodedSplit(Path(run["dir"], "prepare"), "train")
    optim, steps = config["optim"], config["trainer"]["max_steps"]
    lengths = split.source.lengths, split.target.lengths
    order = BatchOrder(*lengths, optim["batch_tokens"], config["seed"])
    tokenizer = tf.AutoTokenizer.from_pretrained(MODEL)
    model = tf.AutoModelForSeq2SeqLM.from_pretrained(MODEL)
    collate = tf.DataCollatorForSeq2Seq(tokenizer)
    if rank := config["model"]["lora_rank"]:
        model = peft.get_peft_model(model, peft.LoraConfig(r=rank, task_type="SEQ_2_SEQ_LM"))

    def own(tokens: Any) -> list[int]:
        return [*(tokens[:-1] - RESERVED).tolist(), tokenizer.eos_token_id]

    pairs = (zip(*split.take(order.rows(update)), strict=True) for update in range(steps))
    batches = [collate([{"input_ids": own(x), "labels": own(y)} for x, y in z]) for z in pairs]
    arguments = tf.Seq2SeqTrainingArguments(
        output_dir="trainer",
        max_steps=steps,
        learning_rate=optim["lr"],
        per_device_train_batch_size=1,  # an item is a whole batch
        bf16=run["context"]["precision"] == "bf16-mixed",
        use_cpu=True,
        save_strategy="no",
        remove_unused_columns=False,
        disable_tqdm=True,
    )
    trainer = tf.Seq2SeqTrainer(model, arguments, lambda x: x[0], train_dataset=batches)
    started = time.perf_counter()
    trainer.train()
    return time.perf_counter() - started


def measure(rank: int, steps: int) -> list[str]:
    with tempfile.TemporaryDirectory() as home:
        Path(home, "brief.tsv").write_text("Thank you.\tDanke.\nGood night.\tGute Nacht.\n")
        words = f"""data=multi30k data.valid=brief.tsv data.test=brief.tsv model=pretrained
            model.name={MODEL} model.lora_rank={rank} trainer=cpu trainer.max_steps={steps}
            launcher.threads=1 logger=none --json"""
        run = call(home, "-m", "ablatory", "train", *words.split())
        seconds = run["train"]["seconds"], call(home, __file__, "--peer", json.dumps(run))
        files = Path(home, "runs/steps").rglob("*")
        stored = sum(file.stat().st_size for file in files if file.is_file())
    return [
        f"{f'LoRA, rank {rank}' if rank else 'all weights'}, {run['context']['precision']}",
        *(f"{run['train']['target_tokens'] / each:,.0f}" for each in seconds),
        f"{seconds[1] / seconds[0]:.2f}×",
        f"{stored / 1e6:.1f}",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=20)
    parser.add_argument("--peer", type=json.loads, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.peer:
        with redirect_stdout(sys.stderr):  # the trainer prints its log
            seconds = peer(arguments.peer)
        print(seconds)
        return
    pin_to_one_core()
    header = ["trained", "ablatory, tokens/s", "Seq2SeqTrainer", "speed-up", "store, MB"]
    print_table(header, [measure(rank, arguments.steps) for rank in (0, 16)])


if __name__ == "__main__":
    main()
