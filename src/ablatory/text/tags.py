"""A tag goes with a source as its first word, in brackets that set it apart from any text."""

import re

TAGGED = re.compile(r"(⟪[^\s⟪⟫]+⟫) (.*)", re.DOTALL)


def bracketed(tag: str) -> str:
    return f"⟪{tag}⟫"


def tagged(source: str, tag: str | None) -> str:
    """Put the tag before the source, unless that is empty or has one."""
    is_bare = source.strip() and not TAGGED.match(source)
    return f"{bracketed(tag)} {source.strip()}" if tag and is_bare else source


def split_tag(source: str) -> tuple[str | None, str]:
    """Return the source's tag in its brackets, if it has one, and its text."""
    found = TAGGED.match(source)
    return (found[1], found[2]) if found else (None, source)
