"""A generated corpus: toy English, and an invented language that differs as real ones do.

- Order: the verb comes last, adjectives follow their noun, and prepositions become postpositions.
  In the source, only order tells subject from object, and which noun an adjective describes.
- Agreement: adjectives take their noun's gender and number, and verbs their subject's number.
- Fertility: "the" and "does" become nothing; "not" and some nouns and verbs become two words.
- Variety: a sentence is formal or plain throughout, and each place phrase may stand first or late.
  The source shows neither, so it has up to eight right translations.
"""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import TypeVar

from ablatory.text.parallel import Pair

HELD_OUT = {"valid": 300, "test": 500}

NOUNS = """baker bird cat cook dancer doctor dog farmer friend girl goat horse hunter king lion
    neighbour painter pilot poet queen rabbit sailor singer student teacher tiger""".split()
VERBS = "admire call find follow greet hear help like meet paint praise see trust visit".split()
ADJECTIVES = "brave clever gentle happy lazy little loud proud quiet sad tall tired young".split()
PLACES = "bridge castle forest garden harbour market mill river school tower".split()
PREPOSITIONS = "behind beside near past".split()
CONJUNCTIONS = "and because but while".split()
DETERMINERS = {False: ["the", "the", "every", "this"], True: ["the", "the", "two", "many"]}

T = TypeVar("T")


@dataclass(frozen=True)
class Entry:
    plain: str
    formal: str
    feminine: bool


def _pick(chance: random.Random, options: Sequence[T]) -> T:
    # Of the generator's methods, only random() is promised to stay the same between Pythons.
    return options[int(chance.random() * len(options))]


@cache
def _lexicon() -> dict[str, Entry]:
    chance = random.Random(0)
    coined: set[str] = set()

    def coin() -> str:
        while True:
            word = "".join(_pick(chance, part) for part in ("bdfgklmprtvz", "aeiou", "klmrv"))
            if word not in coined:
                coined.add(word)
                return word

    lexicon = {}
    closed = [*PREPOSITIONS, *CONJUNCTIONS, "every", "this", "two", "many"]
    for word in [*NOUNS, *VERBS, *ADJECTIVES, *PLACES, *closed]:
        two_words = word not in [*ADJECTIVES, *closed] and chance.random() < 0.25
        plain = f"{coin()} {coin()}" if two_words else coin()
        formal = coin() if chance.random() < 0.3 else plain
        lexicon[word] = Entry(plain, formal, feminine=chance.random() < 0.5)
    return lexicon


class _Sentence:
    def __init__(self, chance: random.Random) -> None:
        self.chance = chance
        self.formal = self.happens(0.4)

    def happens(self, probability: float) -> bool:
        return self.chance.random() < probability

    def say(self, word: str) -> str:
        entry = _lexicon()[word]
        return entry.formal if self.formal else entry.plain

    def noun_phrase(self, nouns: Sequence[str], plural: bool) -> Pair:
        noun, determiner = _pick(self.chance, nouns), _pick(self.chance, DETERMINERS[plural])
        source = [determiner, noun + "s" * plural]
        target = [self.say(noun) + "i" * plural]
        if self.happens(0.5):
            adjective = _pick(self.chance, ADJECTIVES)
            source.insert(1, adjective)
            target.append(self.say(adjective) + "oa"[_lexicon()[noun].feminine] + "s" * plural)
        if determiner != "the":
            target.append(self.say(determiner))
        return " ".join(source), " ".join(target)

    def clause(self) -> Pair:
        plural, verb = self.happens(0.3), _pick(self.chance, VERBS)
        subject = self.noun_phrase(NOUNS, plural)
        patient = self.noun_phrase(NOUNS, self.happens(0.3))
        english, invented = verb + "s" * (not plural), self.say(verb) + ("en" if plural else "et")
        if self.happens(0.2):
            english, invented = f"{'do' if plural else 'does'} not {verb}", f"ne {invented} mi"
        source, target = [subject[0], english, patient[0]], [subject[1], patient[1], invented]
        if self.happens(0.4):
            preposition, place = _pick(self.chance, PREPOSITIONS), self.noun_phrase(PLACES, False)
            source.append(f"{preposition} {place[0]}")
            target.insert(0 if self.happens(0.35) else 2, f"{place[1]} {self.say(preposition)}")
        return " ".join(source), " ".join(target)

    def pair(self) -> Pair:
        source, target = self.clause()
        if self.happens(0.25):
            conjunction, second = _pick(self.chance, CONJUNCTIONS), self.clause()
            source += f" {conjunction} {second[0]}"
            target += f" {self.say(conjunction)} {second[1]}"
        return f"{source}.", f"{target}."


@cache
def generate(training_pairs: int) -> dict[str, list[Pair]]:
    """No source stands twice. The held-out splits are the same at every training size."""
    chance = random.Random(1)
    seen: set[str] = set()
    splits: dict[str, list[Pair]] = {}
    for name, size in {**HELD_OUT, "train": training_pairs}.items():
        pairs = splits[name] = []
        while len(pairs) < size:
            source, target = _Sentence(chance).pair()
            if source not in seen:
                seen.add(source)
                pairs.append((source, target))
    return splits
