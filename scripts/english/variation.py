"""Rewrite some paragraphs as people also type them. The labels stay true, and so teach that."""

import itertools
import string
from collections.abc import Callable
from random import Random

from english import abbreviations
from english.conventions import Paragraph, Sentence, Word

_QUOTES = ["“”", "“”", "''", "''", "‘’", "`'", "«»", "‹›", "„“", ("``", "''")]
_ESCAPES = {
    "(": "-LRB-",
    "[": "-LSB-",
    "{": "-LCB-",
    ")": "-RRB-",
    "]": "-RSB-",
    "}": "-RCB-",
}
_BRACKETS = ["[]", "{}"]
_CURRENCIES = "£€¥"
_FACES = [":)", ":-)", ";)", ":(", ":D", ":P", "=)", *"😀😂😊😍😢🙂👍🎉♥"]
_NAMES = ["U.S.", "U.S.", "U.K.", "U.N.", "D.C.", "L.A.", "Inc.", "Ltd.", "Jr."]
_STOPS = ["...", "..", "....", "!", "!!", "!!!"]
_SHORT_FORMS = {
    long: short
    for table in (abbreviations.TITLES, abbreviations.COMPANIES, abbreviations.NAME_PARTS)
    for short, long in table.items()
} | {long: short for short, long in abbreviations.WORDS.items()}
_SHORT_MONTHS = {long: short for short, long in abbreviations.MONTHS.items()}
_SHORT_LABELS = {long: short for short, long in abbreviations.BEFORE_NUMBERS.items()}


def _each_word(paragraph: Paragraph, change: Callable[[Word], Word]) -> Paragraph:
    return [list(map(change, sentence)) for sentence in paragraph]


def _written(word: Word, text: str) -> Word:
    """Return another word of the same sort, which is its own lemma."""
    return word._replace(text=text, lemma=text)


def _in_capitals(paragraph: Paragraph, _: Random) -> Paragraph:
    def loud(word: Word) -> Word:
        # A name in capitals is most often an acronym, whose lemma keeps them.
        is_name = word.xpos == "NNP"
        return word._replace(
            text=word.text.upper(), lemma=word.lemma.upper() if is_name else word.lemma
        )

    return _each_word(paragraph, loud)


def _in_lower_case(paragraph: Paragraph, _: Random) -> Paragraph:
    return _each_word(paragraph, lambda word: word._replace(text=word.text.lower()))


def _with_other_quotes(paragraph: Paragraph, random: Random) -> Paragraph:
    marks = dict(zip(["``", "''"], random.choice(_QUOTES), strict=True))
    return _each_word(paragraph, lambda word: word._replace(text=marks.get(word.xpos, word.text)))


def _with_other_signs(paragraph: Paragraph, random: Random) -> Paragraph:
    signs = dict(zip("()$", random.choice(_BRACKETS) + random.choice(_CURRENCIES), strict=True))
    return _each_word(
        paragraph, lambda word: _written(word, signs[word.text]) if word.text in signs else word
    )


def _with_penn_escapes(paragraph: Paragraph, _: Random) -> Paragraph:
    def escaped(sentence: Sentence) -> Sentence:
        texts = [_ESCAPES.get(word.text) for word in sentence]
        return [
            word._replace(text=text or word.text, space=bool(word.space or text or following))
            for word, text, following in zip(sentence, texts, [*texts[1:], None], strict=True)
        ]

    return list(map(escaped, paragraph))


def _with_other_abbreviations(paragraph: Paragraph, random: Random) -> Paragraph:
    """Shorten words, and let a title or a first name give its place to another, or to initials."""

    def changed(word: Word, following: Word) -> Sentence:
        names_someone = word.xpos == following.xpos == "NNP" and following.text.istitle()
        if not word.space and following.text != ",":
            return [word]
        for table in abbreviations.TITLES, abbreviations.COMPANIES:
            if word.text in table:
                return [_written(word, random.choice(list(table)))]
        if word.text in _SHORT_FORMS and (names_someone or word.text.islower()):
            return [_written(word, _SHORT_FORMS[word.text])]
        if following.xpos == "CD" and word.text in _SHORT_MONTHS:
            return [word._replace(text=_SHORT_MONTHS[word.text])]
        if following.xpos == "CD" and (short := _SHORT_LABELS.get(word.text.lower())):
            return [word._replace(text=word.text[0] + short[1:])]
        if names_someone and word.upos == "PROPN" and word.text.istitle() and random.random() < 0.2:
            letters = [_written(word, f"{random.choice(string.ascii_uppercase)}.") for _ in "12"]
            return random.choice([letters, letters[:1], [word, letters[0]]])
        return [word]

    return [
        [*itertools.chain(*itertools.starmap(changed, itertools.pairwise(sentence))), sentence[-1]]
        for sentence in paragraph
    ]


def _ending_in_abbreviations(paragraph: Paragraph, random: Random) -> Paragraph:
    """Let an abbreviation, whose period is then the stop too, end sentences that it suits."""

    def ended(sentence: Sentence) -> Sentence:
        match sentence:
            case [*words, Word(xpos="NNP") as last, Word(text=".")]:
                letter = f"{random.choice(string.ascii_uppercase)}."
                return [
                    *words,
                    _written(last, random.choice([letter, *_NAMES]))._replace(space=True),
                ]
            case [*words, Word(xpos="CD") as last, Word(text=".")] if len(last.text) <= 2:
                time = random.choice(["a.m.", "p.m."])
                return [*words, last._replace(space=True), Word(time, "NN", "NOUN", time, True)]
        return sentence

    return list(map(ended, paragraph))


def _as_a_list(paragraph: Paragraph, _: Random) -> Paragraph:
    return [
        [Word(f"{number}.", "LS", "NUM", f"{number}.", True), *sentence]
        for number, sentence in enumerate(paragraph, 1)
    ]


def _with_casual_stops(paragraph: Paragraph, random: Random) -> Paragraph:
    """End some sentences with no space, no stop, several stops or a face."""

    def ended(sentence: Sentence) -> Sentence:
        *words, stop = sentence
        if stop.text != "." or not words or not words[-1].text.isalpha():
            return sentence
        face, spaced = random.choice(_FACES), [*words[:-1], words[-1]._replace(space=True)]
        return random.choice(
            [
                sentence,
                [*words, stop._replace(space=False)],
                [*words, _written(stop, random.choice(_STOPS))],
                [*random.choice([spaced, sentence]), Word(face, "NFP", "SYM", face, True)],
                spaced,
            ]
        )

    return list(map(ended, paragraph))


# Each applies to this share of the paragraphs.
_VARIATIONS: dict[Callable[[Paragraph, Random], Paragraph], float] = {
    _with_other_abbreviations: 0.3,
    _ending_in_abbreviations: 0.1,
    _with_other_quotes: 0.35,
    _with_other_signs: 0.08,
    _as_a_list: 0.004,
    _with_casual_stops: 0.04,
    _in_capitals: 0.02,
    _in_lower_case: 0.03,
    _with_penn_escapes: 0.08,
}


def varied(paragraph: Paragraph, random: Random) -> Paragraph:
    """Return a paragraph as it is, or by chance with some of the variations."""
    for vary, share in _VARIATIONS.items():
        if random.random() < share:
            paragraph = vary(paragraph, random)
    return paragraph
