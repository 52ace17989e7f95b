"""Turn the teacher's labels into those of Universal Dependencies' English Web Treebank."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from spacy.tokens import Doc, Token

from english import abbreviations


class Word(NamedTuple):
    """A word with its labels, and whether a space follows it."""

    text: str
    xpos: str
    upos: str
    lemma: str
    space: bool


Sentence = list[Word]
Paragraph = list[Sentence]


def _by_member(groups: dict[str, str]) -> dict[str, str]:
    return {member: name for name, members in groups.items() for member in members.split()}


_UPOS = _by_member(
    {
        "ADJ": "AFX JJ JJR JJS",
        "ADP": "IN RP",
        "ADV": "RB RBR RBS WRB",
        "AUX": "MD",
        "CCONJ": "CC",
        "DET": "DT PDT",
        "INTJ": "UH",
        "NOUN": "NN NNS",
        "NUM": "CD LS",
        "PART": "POS TO",
        "PRON": "EX PRP PRP$ WDT WP WP$",
        "PROPN": "ADD NNP NNPS",
        "PUNCT": "`` '' , . : -LRB- -RRB- HYPH NFP",
        "SYM": "$ SYM",
        "VERB": "VB VBD VBG VBN VBP VBZ",
        "X": "FW",
    }
)
_XPOS_OF_SIGN = _by_member(
    {
        "-LRB-": "( [ { < <<",
        "-RRB-": ") ] } > >>",
        "``": "“ ‘ `` `",
        "''": "” ''",
        "$": "$ £ € ¥",
        "CC": "&",
        "NN": "% #",
        ",": ", ;",
        ":": ":",
    }
)
_LEMMAS = _by_member(
    {
        "a": "an",
        "that": "those",
        "this": "these",
        "not": "n't nt",
        "I": "i me",
        "you": "u ya",
        "we": "us",
        "he": "him",
        "they": "them 'em",
        "to": "na ta",
        "please": "pls plz",
        "etc.": "etc",
        "versus": "vs vs.",
        '"': "“ ” `` ''",
        "'": "‘",
    }
)
_VERB_LEMMAS = _by_member(
    {
        "be": "'m m 're re r",
        "have": "'ve ve",
        "will": "'ll ll wo",
        "can": "ca",
        "want": "wan",
        "go": "gon",
    }
)
_UPOS_OF_LEMMA = {"not": "PART", "etc.": "NOUN", "e.g.": "ADV", "i.e.": "ADV"}
_COMPARED = _by_member({"good": "better best", "bad": "worse worst"})
_PLURALS_ALONE = {"clothes", "earnings", "regards", "series", "species", "thanks", "troops"}
_EVERYDAY = 0.5  # a word is an everyday one if this share of its uses are no name's
_ADJECTIVE = 0.1  # this share makes one an adjective inside a name, as in "United States"
_NOT_PLAIN = "PROPN", "PUNCT", "SYM", "X"
_PRONOUN = re.compile(r"(some|any|every|no)(one|body|thing)|none")
_ADDRESS = re.compile(r"(https?://|www\.)\S+|\S+@\S+\.\w+|\S+\.(com|org|net|edu|gov)")
_MISCUT = re.compile(r"[oO]['’]|[-+]\d.*")  # as words, they would cut O'Brien and 1-2:30
_FACE = re.compile(r"[:;=][-']?[()DPp/]+")
_STOPS, _DASH_OR_DOTS = re.compile(r"[.!?…]+"), re.compile(r"[-–—]{1,3}|\.{2,}|…")


class Usage:
    """How the teacher's corpus mostly writes and tags each word, away from a sentence's start."""

    def __init__(self, docs: Iterable[Doc]) -> None:
        self._uses = defaultdict[str, Counter[tuple[str, str]]](Counter)
        inside = (token for doc in docs if not doc.text.islower() for token in doc)
        for (text, tag), count in Counter(
            (token.text, token.tag_) for token in inside if not token.is_sent_start
        ).items():
            self._uses[text.lower()][text, tag] = count

    def spelling(self, word: str, tag: str) -> str | None:
        """Return the commonest casing of a word under a tag."""
        uses = self._uses[word.lower()].most_common()
        return next((text for (text, other), _ in uses if other == tag), None)

    def plain_tag(self, word: str) -> tuple[str, float]:
        """Return a word's commonest tag that is no name's, and the share of all such tags."""
        uses = self._uses[word.lower()]
        plain = [
            (tag, n) for (_, tag), n in uses.most_common() if _UPOS.get(tag, "X") not in _NOT_PLAIN
        ]
        return (plain[0][0], sum(n for _, n in plain) / uses.total()) if plain else ("", 0)


def paragraph_of(doc: Doc, usage: Usage) -> Paragraph:
    """Return the teacher's sentences in the treebank's conventions."""
    words = [_word(token, usage) for token in doc]
    has_capitals, is_due = not doc.text.islower(), False
    paragraph: Paragraph = [words[:1]]
    for token, word in zip(doc[1:], words[1:], strict=True):
        is_due |= bool(token.is_sent_start)
        if word.xpos not in ("''", "-RRB-"):  # these close the sentence before them
            sentence = paragraph[-1]
            if (is_due and not _goes_on(sentence, word, has_capitals)) or _ends(sentence[-1], word):
                paragraph.append([])
            is_due = False
        paragraph[-1].append(word)
    return [words for words in paragraph if not any(_MISCUT.fullmatch(w.text) for w in words)]


def _goes_on(sentence: Sentence, following: Word, has_capitals: bool) -> bool:
    """Say whether the teacher ended a sentence too soon, as at the quote in: "Stop!" he said."""
    ending = "".join(word.text for word in sentence[-2:])
    if not following.text.islower():
        return False
    return bool(re.search("[!?,][\"'”’]$", ending)) or (has_capitals and sentence[-1].xpos != ".")


def _ends(word: Word, following: Word) -> bool:
    """Say whether the teacher missed an end after an abbreviation, as in "the U.S. It is"."""
    is_short = re.fullmatch(r"[A-Za-z.]*[A-Za-z]\.", word.text) and word.upos in ("NOUN", "PROPN")
    opens = following.xpos in ("CC", "DT", "EX", "PRP", "PRP$") and following.text[1:].islower()
    return bool(is_short and opens and following.text[0].isupper())


def _word(token: Token, usage: Usage) -> Word:
    xpos = _xpos(token, usage)
    lemma = _lemma(token, xpos, usage)
    return Word(token.text, xpos, _upos(token, xpos, lemma, usage), lemma, bool(token.whitespace_))


def _xpos(token: Token, usage: Usage) -> str:
    text, tag = token.text, token.tag_
    if not any(map(str.isalnum, text)) or _FACE.fullmatch(text):
        return _xpos_of_sign(token)
    if _ADDRESS.fullmatch(text):
        return "ADD"
    if text.lower() == "thanks" or (text in ("AM", "PM") and tag.startswith("NN")):
        return "NN"
    if text == "al.":
        return "FW"
    if text == "States" and tag == "NNP":
        return "NNPS"
    if text in abbreviations.TITLES or text in abbreviations.COMPANIES:
        return "NNP"
    if re.fullmatch(r"\d\d?\.", text):
        return "LS"
    if tag in ("NNP", "NNPS") and not _is_name(token, usage):
        return usage.plain_tag(text)[0]
    is_sign = _UPOS.get(tag, "PUNCT") in ("PUNCT", "SYM") and text[-1] != "$"
    return ("CD" if token.like_num else "NN") if is_sign else tag


def _is_name(token: Token, usage: Usage) -> bool:
    """Doubt a name that is made of everyday words, and has no capital or only a sentence's."""
    first = last = token.i
    while first and token.doc[first - 1].tag_.startswith("NNP"):
        first -= 1
    while last + 1 < len(token.doc) and token.doc[last + 1].tag_.startswith("NNP"):
        last += 1
    name = token.doc[first : last + 1]
    if any(usage.plain_tag(part.text)[1] < _EVERYDAY for part in name):
        return True
    is_acronym = token.text.isupper() and len(token) <= 3
    return is_acronym or (name.text.istitle() and not name[0].is_sent_start)


def _xpos_of_sign(token: Token) -> str:
    text, tag = token.text, token.tag_
    if text in _XPOS_OF_SIGN:
        return _XPOS_OF_SIGN[text]
    space_before = token.i == 0 or bool(token.nbor(-1).whitespace_)
    space_after = bool(token.whitespace_) or token.i + 1 == len(token.doc)
    if text in ('"', "'", "’"):
        if space_before != space_after and tag != "POS":
            return "``" if space_before else "''"
        return tag if tag in ("``", "POS") else "''"
    if text in ("-", "–") and not (space_before or space_after):
        return "SYM" if token.nbor(-1).like_num and token.nbor().like_num else "HYPH"
    if _STOPS.fullmatch(text) and (token.is_sent_end or not _DASH_OR_DOTS.fullmatch(text)):
        return "."
    if _DASH_OR_DOTS.fullmatch(text) and not token.is_sent_start:
        return ","
    return "SYM" if text in "/+=" else "IN" if text == "@" else "NFP"


def _upos(token: Token, xpos: str, lemma: str, usage: Usage) -> str:
    upos, relation = _UPOS[xpos], token.dep_
    children = {child.dep_ for child in token.children}
    if upos == "VERB":
        helps = relation in ("aux", "auxpass") and lemma in ("have", "do", "get")
        return "AUX" if helps or (lemma == "be" and "expl" not in children) else upos
    if xpos == "IN":
        has_clause = any(c.dep_ == "pcomp" and c.tag_[:2] == "VB" for c in token.children)
        return "SCONJ" if relation == "mark" or has_clause or lemma in ("that", "if") else upos
    if xpos == "DT" and lemma in ("this", "that") and relation != "det":
        return "PRON"
    if xpos == "WDT" and relation == "det":
        return "DET"
    if xpos == "NNP" and relation in ("compound", "amod", "nmod"):
        plain, share = usage.plain_tag(token.text)
        return "ADJ" if plain.startswith(("JJ", "VBN")) and share > _ADJECTIVE else upos
    if xpos == "NN" and _PRONOUN.fullmatch(lemma):
        return "PRON"
    if token.text in ("%", "#") or _FACE.fullmatch(token.text):
        return "SYM"
    return _UPOS_OF_LEMMA.get(lemma, upos)


def _lemma(token: Token, xpos: str, usage: Usage) -> str:
    text = token.text.replace("’", "'")
    lower = text.lower()
    if xpos == "POS":
        return "'s"
    if xpos in ("NNP", "NNPS"):
        if text in abbreviations.MONTHS or f"{text}." in abbreviations.MONTHS:
            return abbreviations.MONTHS[text.rstrip(".") + "."]
        is_as_named = not text.islower() and not (text.isupper() and len(text) > 4)
        name = text if is_as_named else usage.spelling(text, xpos) or text
        return _singular(name) if xpos == "NNPS" else name
    if xpos.startswith("VB") or xpos == "MD":
        if lower in ("'s", "s", "'d", "d"):
            is_perfect = token.dep_ == "aux" and token.head.tag_ == "VBN"
            return "would" if xpos == "MD" else "have" if is_perfect or "d" in lower else "be"
        return _VERB_LEMMAS.get(lower, token.lemma_.lower())
    if xpos == "CD":
        return lower.replace(",", "") or lower
    if xpos == "JJ":
        spelling = usage.spelling(text, xpos) or (lower if token.is_sent_start else text)
        return spelling if spelling.istitle() else lower
    if xpos == "NN" and lower in ("am", "pm"):
        return f"{lower[0]}.m."
    if xpos == "NNS":
        if lower in _PLURALS_ALONE or lower[0].isdigit():
            return lower
        is_trusted = token.tag_ == xpos and not lower.endswith(("xes", "sses", "ches", "shes"))
        return token.lemma_.lower() if is_trusted else _singular(lower)
    if xpos in ("JJR", "JJS"):
        return _COMPARED.get(lower, token.lemma_.lower())
    if xpos in ("RBR", "RBS"):
        return token.lemma_.lower()
    if xpos == "PRP" and lower in ("her", "'s"):
        return "she" if lower == "her" else "we"
    return text if xpos == "ADD" else _LEMMAS.get(lower, lower)


def _singular(noun: str) -> str:
    if re.search(r"..ies$", noun):
        return noun[:-3] + "y"
    return re.sub(r"((?<=x)|(?<=ss|ch|sh))es$|(?<=.[^s])s$", "", noun)
