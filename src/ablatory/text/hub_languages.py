"""The codes that tell a multilingual model from the hub which languages to read and write."""

import re
from collections.abc import Collection, Sequence
from functools import cache
from typing import Any

from ablatory.errors import InputError, unknown
from ablatory.text.hub import load_pretrained, read_config
from ablatory.text.languages import base, is_major, language_of
from ablatory.text.parallel import Split
from ablatory.text.settings import Data

MAY_BE_MULTILINGUAL = {"m2m_100", "nllb-moe", "mbart", "marian"}
"""By the `model_type` of their configs. NLLB's is M2M100's."""
CODE = re.compile(r"([a-z]{3}_[A-Z][a-z]{3}|[a-z]{2}_[A-Z]{2})|__([a-z]{2,3})__|>>([\w-]+)<<")
"""NLLB's and mBART's, M2M100's, and Marian's, as their tokens spell them."""


USUAL_MEMBER = {
    "ar": "arb",
    "az": "azj",
    "fa": "pes",
    "lv": "lvs",
    "mg": "plt",
    "mn": "khk",
    "ms": "zsm",
    "ne": "npi",
    "no": "nb",
    "ps": "pbt",
    "sq": "als",
    "sw": "swh",
    "uz": "uzn",
    "yi": "ydd",
}
"""NLLB names the standard language of a group where a corpus names the group."""
SCRIPT_OF_REGION = {"zh-cn": "hans", "zh-sg": "hans", "zh-hk": "hant", "zh-tw": "hant"}


def language_tokens(tokenizer: Any) -> dict[str, str]:
    """Return the token of each language code that the tokenizer has."""
    tokens = [*tokenizer.all_special_tokens, *tokenizer.get_added_vocab()]
    tokens += getattr(tokenizer, "lang_token_to_id", [])
    tokens += getattr(tokenizer, "supported_language_codes", [])
    found = filter(None, map(CODE.fullmatch, tokens))
    return {each[each.lastindex or 0]: each[0] for each in found}


def corpus_languages(data: Data, text: Split) -> list[list[str]]:
    """Return what the corpus calls its source's language, and what it calls its target's."""
    of_files = text.files.languages() if text.files else [None, None]
    return [
        [each for each in names if isinstance(each, str) and language_of(each)]
        for names in zip((data.source, data.target), of_files, strict=True)
    ]


def choose_codes(
    group: str, chosen: Any, revision: str | None, languages: Sequence[Sequence[str]]
) -> dict[str, str]:
    """Return `src_lang` and `tgt_lang`, as far as the model takes them.

    `chosen` is that group of the config, with those two keys, a `name` and a `prefix`.
    """
    typed = {"src_lang": chosen.src_lang, "tgt_lang": chosen.tgt_lang}
    model_type = read_config(chosen.name, f"{group}.name", revision).get("model_type")
    is_possible = model_type in MAY_BE_MULTILINGUAL
    codes = _codes(chosen.name, f"{group}.name", revision) if is_possible else []
    needed = dict(zip(typed, languages, strict=True)) if codes else {}
    if model_type == "marian" and codes:  # it reads any of its sources untold
        is_told = (chosen.prefix or "").startswith(">>")
        needed = {} if is_told else {"tgt_lang": needed["tgt_lang"]}
    for key in typed.keys() - needed.keys():
        if typed[key]:
            raise InputError(
                f"{group}.{key} means nothing to {chosen.name}; leave it out, and if the model "
                f"reads its task from the text, set {group}.prefix"
            )
    return {
        key: _choose(f"{group}.{key}", typed[key], names, codes) for key, names in needed.items()
    }


def _choose(key: str, typed: str | None, names: Sequence[str], codes: Collection[str]) -> str:
    for name in [typed] if typed else names:
        if name in codes:
            return name
        wanted, own = language_of(name) or "", {code: language_of(code) or code for code in codes}
        fitting = [code for code in codes if own[code] == wanted]
        language = base(wanted)
        fitting = fitting or [
            x for x in codes if base(own[x]) in (language, USUAL_MEMBER.get(language))
        ]
        if script := _script(wanted):
            fitting = [code for code in fitting if _script(own[code]) in (script, None)]
        if len(fitting) == 1:
            return fitting[0]
        if fitting:
            raise InputError(f"set {key} to one of {', '.join(sorted(fitting))}")
    if typed:
        raise unknown(key, typed, codes)
    known = [name for name in names if is_major(language_of(name))]
    why = f"has no code for '{known[0]}'" if known else "the corpus does not name that language"
    examples = ", ".join(sorted(codes)[:3])
    raise InputError(
        f"the model is multilingual, and {why}; set {key} to a code such as {examples}"
    )


def _script(language: str) -> str | None:
    named = (part for part in language.split("-")[1:] if len(part) == 4)
    return next(named, SCRIPT_OF_REGION.get(language))


@cache
def _codes(name: str, key: str, revision: str | None) -> list[str]:
    return list(language_tokens(load_pretrained("AutoTokenizer", name, key, revision)))
