"""Languages by their codes and names, so that `de`, `deu`, `de-AT` and `German` are one."""

import re
from functools import cache

OTHER_NAMES = {
    "de": "deutsch allemand",
    "en": "englisch anglais inglés 英文 英语",
    "es": "español",
    "fr": "français französisch",
    "it": "italiano",
    "ja": "jp 日本語",
    "nl": "nederlands",
    "pt": "português",
    "ru": "русский",
    "zh": "cmn mandarin 中文 汉语",
}
TAG = re.compile(r"([a-z]{2,3})((?:[-_](?:[a-z]{2}|[a-z]{4}|[0-9]{3}))*)")


def language_of(name: str | int | None) -> str | None:
    """The shortest code, and any script or region after it. A rare language needs its code."""
    text = str(name or "").strip().casefold()
    if tag := TAG.fullmatch(text):
        code = tag[1] if len(tag[1]) == 2 and tag[1] != "jp" else _codes().get(tag[1], tag[1])
        return code + tag[2].replace("_", "-")
    return _codes().get(text) if text.isalpha() else None


def is_major(language: str | None) -> bool:
    """Whether it has a two-letter code. Nearly any three letters are the code of some other."""
    return language is not None and len(_codes().get(base(language), "")) == 2


def base(language: str) -> str:
    return language.partition("-")[0]


def same_language(first: str | None, second: str | None) -> bool:
    """`fr` is `fr-FR`, but `fr-CA` is not."""
    return bool(
        first and second and (first == second or base(first) == second or first == base(second))
    )


@cache
def _codes() -> dict[str, str]:
    import pycountry

    codes = {name: code for code, names in OTHER_NAMES.items() for name in names.split()}
    for each in pycountry.languages:
        if code := getattr(each, "alpha_2", None):
            name = re.sub(r"^Modern | \(.*", "", each.name).casefold()
            known = (code, each.alpha_3, getattr(each, "bibliographic", code), name)
            codes |= dict.fromkeys(known, code)
    return codes
