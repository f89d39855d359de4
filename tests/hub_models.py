"""Tiny models of transformers with random weights, and real ones where the hub can be reached."""

import io
import json
import string

import pytest
import sentencepiece
import torch

from ablatory.text import demo

FAMILIES = ("t5", "gpt2", "llama", "nllb", "m2m100", "mbart25", "mbart50", "marian")
PAIRS = demo.generate(200)["train"]
SIZES = {"d_model": 16, "max_position_embeddings": 40}
for side in ("encoder", "decoder"):
    SIZES |= {f"{side}_layers": 1, f"{side}_attention_heads": 2, f"{side}_ffn_dim": 16}


def tokenizer_of(family, folder):
    import transformers as tf

    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(x for x, _ in PAIRS), model_writer=model, vocab_size=60, minloglevel=2
    )
    (spm := folder / "pieces.model").write_bytes(model.getvalue())
    pieces = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
    words = ["<s>", "<pad>", "</s>", "<unk>", *map(pieces.id_to_piece, range(3, len(pieces)))]
    if family == "t5":
        vocab = [(each, -1.0) for each in ["<pad>", "</s>", "<unk>", *words[4:]]]
        return tf.T5Tokenizer(vocab=vocab, extra_ids=0)
    if family in ("gpt2", "llama"):
        letters = ["<|endoftext|>", *"ĠĊ.,", *string.ascii_letters]
        return tf.GPT2Tokenizer(vocab={each: at for at, each in enumerate(letters)}, merges=[])
    if family == "nllb":
        codes = ["eng_Latn", "deu_Latn", "fra_Latn", "zho_Hans", "zho_Hant"]
        letters = [*words[:4], *sorted(set("".join(words[4:])))]
        vocab = {each: at for at, each in enumerate(letters)}
        return tf.NllbTokenizer(vocab=vocab, merges=[], extra_special_tokens=codes)
    if family in ("mbart25", "mbart50"):
        kind = tf.MBartTokenizer if family == "mbart25" else tf.MBart50Tokenizer
        codes = __import__(kind.__module__, fromlist=["_"]).FAIRSEQ_LANGUAGE_CODES
        return kind(vocab=[(each, -1.0) for each in [*words, *codes, "<mask>"]])
    words += [">>deu<<", ">>fra<<"] * (family == "marian")
    (vocab := folder / "words.json").write_text(json.dumps({x: at for at, x in enumerate(words)}))
    if family == "m2m100":
        return tf.M2M100Tokenizer(str(vocab), str(spm))
    return tf.MarianTokenizer(str(spm), str(spm), str(vocab))


def save_tiny_model(family, folder):
    import transformers as tf

    (tokenizer := tokenizer_of(family, folder)).save_pretrained(folder)
    shared = {"vocab_size": len(tokenizer), "eos_token_id": tokenizer.eos_token_id}
    shared |= {"pad_token_id": tokenizer.pad_token_id, "bos_token_id": None}
    if family == "t5":
        config = tf.T5Config(d_model=16, d_kv=8, d_ff=32, num_layers=2, num_heads=2, **shared)
        config.decoder_start_token_id = 0
    elif family == "gpt2":
        config = tf.GPT2Config(n_embd=16, n_layer=2, n_head=2, n_positions=200, **shared)
    elif family == "llama":
        sizes = {"hidden_size": 16, "intermediate_size": 32, "num_attention_heads": 2}
        config = tf.LlamaConfig(num_hidden_layers=2, **sizes, **shared)
    else:
        kinds = {"nllb": tf.M2M100Config, "m2m100": tf.M2M100Config, "marian": tf.MarianConfig}
        shared["vocab_size"] = 200
        sizes = SIZES | {"max_position_embeddings": 100, "decoder_start_token_id": 2}
        config = kinds.get(family, tf.MBartConfig)(**sizes, **shared)
    torch.manual_seed(0)
    kind = tf.AutoModelForSeq2SeqLM if config.is_encoder_decoder else tf.AutoModelForCausalLM
    model = kind.from_config(config)
    for name, parameter in model.named_parameters():  # so that the source shows in the output
        if parameter.dim() > 1 and "embed_positions" not in name:
            torch.nn.init.normal_(parameter, std=0.5)
    unused = len(tokenizer) + len(getattr(tokenizer, "lang_code_to_id", ()))
    model.generation_config.suppress_tokens = [5, *range(unused, config.vocab_size)]
    model.save_pretrained(folder)
    return folder


def from_the_hub(name):
    """Return the name, or skip the test."""
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(name, "config.json")
    except OSError:
        pytest.skip(f"{name} cannot be fetched")
    return name
