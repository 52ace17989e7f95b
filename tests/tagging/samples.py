"""Small corpora for the tagger's tests."""

import functools
from pathlib import Path

from fasthmm.tagging import Reading, TaggedCorpus, Tagger, Writing, tag_files
from fasthmm.tagging.text.corpus import TaggedSentence

EXAMPLES = Path(__file__).parents[2] / "examples"
TRAIN, TEST = EXAMPLES / "sample-train.txt", EXAMPLES / "sample-test.txt"
FIXTURES = Path(__file__).with_name("fixtures")


def pairs(text):
    """Read sentences of word/TAG, a line each. A tilde stands for a space in a word."""
    lines = (line.replace("~", "\0").split() for line in text.strip().splitlines())
    return [[tuple(token.replace("\0", " ").rsplit("/", 1)) for token in line] for line in lines]


PETS = pairs("the/D cat/N naps/V\na/D dog/N runs/V")


@functools.cache
def sample_tagger(smoothing="guesser"):
    return Tagger.train(TaggedCorpus(TRAIN), smoothing)


@functools.cache
def french_tagger():
    lines = pairs(
        """
        Il/PRON parle/VERB de/ADP le/DET café/NOUN ./PUNCT
        L'/DET élève/NOUN aime/VERB l'/DET été/NOUN ./PUNCT
        Parle/VERB -t-il/PRON aujourd'hui/ADV ?/PUNCT
        M./NOUN Noël/PROPN a/VERB 10~000/NUM porte-clés/NOUN ./PUNCT
        A/VERB -t-il/PRON le/DET café/NOUN ,/PUNCT l'/DET élève/NOUN ?/PUNCT
        """
    )
    sentences = list(map(TaggedSentence, lines))
    sentences[0].contractions.append(("du", ("de", "le")))
    return Tagger.train(sentences)


@functools.cache
def layered_tagger():
    """Return a tagger of UPOS, XPOS and lemmas."""
    sentence = TaggedSentence(pairs("Il/PRON parle/VERB de/ADP le/DET café/NOUN")[0])
    sentence.layers = {"xpos": ["CL", "V", "P", "D", "N"]}
    sentence.lemmas = ["il", "parler", "de", "le", "café"]
    sentence.contractions.append(("du", ("de", "le")))
    return Tagger.train([sentence] * 5)


def conllu(*rows):
    """Write rows of "ID FORM UPOS" as CoNLL-U; any other row stays as it is."""
    lines = []
    for row in rows:
        number, *rest = row.split(" ")
        is_word = len(rest) == 2 and number[0].isdigit()
        lines.append("\t".join([number, rest[0], "x", rest[1], *"______"]) if is_word else row)
    return "\n".join(lines) + "\n"


def tagged(folder, content, tagger=None, name="input", n_jobs=1, writing=None, **reading):
    """Tag `content` from a file into a file; returns the output, of the same type."""
    source, output = folder / name, folder / "output"
    source.write_bytes(content.encode() if isinstance(content, str) else content)
    options = Reading(**reading), Writing(**(writing or {}))
    tag_files(tagger or sample_tagger(), source, output, *options, n_jobs)
    return output.read_bytes().decode() if isinstance(content, str) else output.read_bytes()
