"""Have spaCy's English pipeline cut, tag and parse the paragraphs."""

import functools
import re
from collections.abc import Iterable
from pathlib import Path

import spacy
from spacy.language import Language
from spacy.tokens import Doc, DocBin
from spacy.util import filter_spans

from english import abbreviations

TEACHER = "en_core_web_lg"

# The English Web Treebank splits no hyphen after these.
_PREFIXES = """
    anti bi co counter de e ex inter mid mis multi neo non over post pre pro re semi sub un vice
"""


def _any_of(*tables: Iterable[str]) -> str:
    return "|".join(re.escape(word) for table in tables for word in table)


_ALWAYS_SHORT = abbreviations.TITLES, abbreviations.COMPANIES, abbreviations.NAME_PARTS
# What spaCy's tokeniser cuts up, and the treebank does not.
_WHOLE = re.compile(
    rf"""(?<![\w-])(
        (?i:{_any_of(_PREFIXES.split())})-[A-Za-z]+
        | (\d{{3}}-){{1,2}}\d{{4}} | \d-\d{{4}}
        | ({_any_of(*_ALWAYS_SHORT)}
            | (?i:{_any_of(abbreviations.WORDS)} | mrs?\. | dr\. | jr\.))(?!\.)
        | (?i:{_any_of(abbreviations.MONTHS, abbreviations.BEFORE_NUMBERS)})(?=\ \d)
        | (?<=\bet\ )al\.
        | ^\d\d?\.(?=\s\w)
        | \#[A-Za-z]\w+
        | [!?]{{2,}}
    ) | [!?]{{2,}} | ([-*=_~])\3{{2,}}""",
    re.VERBOSE | re.MULTILINE,
)


@functools.cache
def _pipeline() -> Language:
    return spacy.load(TEACHER, exclude=["ner"])


def _cut(paragraph: str) -> Doc:
    """Cut a paragraph into the treebank's tokens, and mark the sentence starts that it shows."""
    doc = _pipeline().make_doc(paragraph.replace("\n", " "))
    spans = [doc.char_span(*match.span()) for match in _WHOLE.finditer(paragraph)]
    with doc.retokenize() as retokeniser:
        for span in filter_spans(span for span in spans if span and len(span) > 1):
            retokeniser.merge(span, {"NORM": span.text.lower()})
    for token in doc[1:]:
        # The sources' own sentence splitters stumbled over abbreviations.
        follows_abbreviation = re.fullmatch(r".*\w\.", token.nbor(-1).text)
        if (
            paragraph[token.idx - 1] == "\n"
            and token.text[0].isalnum()
            and not follows_abbreviation
        ):
            token.is_sent_start = True
    return doc


def labelled(paragraphs: Iterable[str], cache: Path) -> Iterable[Doc]:
    """Return the paragraphs with the teacher's labels, which `cache` keeps for the next run."""
    if not cache.exists():
        distinct = dict.fromkeys(filter(None, paragraphs))
        docs = _pipeline().pipe(map(_cut, distinct), batch_size=64)
        DocBin(["ORTH", "TAG", "POS", "LEMMA", "HEAD", "DEP"], docs=docs).to_disk(cache)
    return DocBin().from_disk(cache).get_docs(spacy.blank("en").vocab)
