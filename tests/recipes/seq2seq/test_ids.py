import shutil
from pathlib import Path

import pytest
from builders import config_of, plan, toy, write_pairs

from ablatory.config.tree import flatten
from ablatory.hyperparameters import Trainer

ALL, FROM_TRAIN = "prepare train decode score", "train decode score"
CHANGES = {
    ALL: "data.train=other.tsv data.valid=test.tsv data.max_length=99 tokenizer.kind=char "
    "tokenizer.vocab_size=300 data.task=summarization data.train_words=9 data.fraction=0.5 "
    "data.mix={a:{train:other.tsv}} data.tag=de data.target_first=true",
    FROM_TRAIN: "seed=2 data.target=zh data.tokenized=true attention.heads=2 attention.kv_heads=1 "
    "positions.base=9 model.width=32 model.ffn=8 model.encoder_layers=2 model.decoder_layers=2 "
    "model.dropout=0.5 model.norm=post optim.lr=1 optim.warmup=3 optim.schedule=cosine "
    "optim.betas=[0.1,0.2] optim.eps=1 optim.weight_decay=1 optim.label_smoothing=0 "
    "optim.bpe_dropout=0.1 "
    "optim.batch_tokens=9 trainer.precision=32 trainer.max_epochs=1 trainer.max_steps=1 "
    "trainer.accumulate_grad_batches=2 trainer.gradient_clip_val=9 trainer.validate_every=9 "
    "trainer.monitor=loss trainer.patience=1 trainer.keep=last trainer.average=2 "
    "model.residual=false model.feed_forward=false model.activation=gelu model.shared_layers=true "
    "model.tied_embeddings=none attention.encoder_heads=2 attention.decoder_heads=2 "
    "attention.cross_heads=2 attention.key_width=2 "
    "attention.value_width=2 attention.qk_norm=true model.bias=false model.layers=2 norm=rms "
    "feed_forward=geglu optim=muon optim.cooldown=0.5 trainer.ema=0.9 callbacks=word_dropout "
    "decoder.prefix=true decoder.validate_with.max_ratio=1 decoder.validate_with.max_extra=1",
    "decode score": "search=beam search.max_ratio=1 search.max_extra=1 data.test=valid.tsv",
    "score": "metrics=[bleu] metrics.bleu.tokenize=char",
    "": "data.format=table data.encoding=cp1252 data.separator=tab data.quoting=false "
    "data.header=false data.skip_blank_lines=true data.skip_bad_rows=true data.held_out=9 "
    "data.limits.line_length=999 data.limits.json_depth=9 data.limits.xml_entity_length=9 "
    "data.limits.decompression_ratio=9 data.tests={a:valid.tsv} data.references=[] "
    "launcher.workers=3 launcher.threads=3 logger.mode=offline logger.project=a "
    "logger.entity=a trainer.accelerator=auto trainer.checkpoint_seconds=1 data.source=fr "
    "attention.kv_heads=4 attention.cross_heads=4 positions.base=10000 model.width=16.0 "
    "trainer.cuda_graphs=true trainer.bleu_curve=false data.keep_overlap=true logger.samples=true "
    "data.allow_shifted=true data.group_references=false model.layers=1 callbacks=none "
    "data.backtranslation.run=a data.backtranslation.beam_size=2 data.backtranslation.weight=2 "
    "data.backtranslation.tag=a trainer.usual_epochs=2",
}


@pytest.mark.slow
@pytest.mark.parametrize("expected", CHANGES)
def test_a_setting_changes_exactly_the_steps_that_depend_on_it(expected):
    before = plan(*toy()).steps
    write_pairs("other.tsv", [("a", "b")])
    for change in CHANGES[expected].split():
        pairs = zip(before, plan(*toy(change)).steps, strict=True)
        assert " ".join(a.name for a, b in pairs if a.id != b.id) == expected, change


def test_no_key_is_left_out_of_that_test():
    tried = {change.split("=")[0] for changes in CHANGES.values() for change in changes.split()}
    keys = {key for key in flatten(config_of("data=files").tree()) if "_target_" not in key}
    assert keys - tried == {
        *("data.name", "teacher.kind", "trainer.devices", "trainer.num_nodes"),
        *("positions.provides", "data.alignments", "optim.rdrop"),
        *("data.test_tag", "data.backtranslation.text"),
        *("search.needs", "encoder.provides", "decoder.provides", "trainer.init_from"),
    }


def test_rdrop_is_a_part_of_the_training():
    plain, paired = (plan(*toy("model.dropout=0.1", x)) for x in ("optim.rdrop=0", "optim.rdrop=1"))
    changed = [a.name for a, b in zip(plain.steps, paired.steps, strict=True) if a.id != b.id]
    assert " ".join(changed) == FROM_TRAIN


def test_ids_are_pinned():
    """If this fails, every stored run trains again. Is a step's output really meant to change?"""
    assert [step.id for step in plan().steps] == [
        "prepare-6734e63ed60dc4bc",
        "train-255c62a85fdbfe9b",
        "decode-16de1a96a654878b",
        "score-b94bceebb9821a04",
    ]


def test_a_later_option_leaves_ids_alone_at_its_old_value():
    class Later(Trainer):
        compile: bool = False

    old = config_of().trainer
    assert Later(**old.model_dump(), compile=False).identity() == old.identity()
    assert Later(**old.model_dump(), compile=True).identity() != old.identity()


def test_a_corpus_counts_by_content_and_not_by_path():
    first = plan(*toy()).id
    shutil.copy("train.tsv", "mein körpus (1).tsv")
    assert plan(*toy(f"data.train={Path('mein körpus (1).tsv').resolve()}")).id == first
    write_pairs("train.tsv", [("a", "b")])
    assert plan(*toy()).id != first
