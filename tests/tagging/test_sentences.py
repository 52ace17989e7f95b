"""What the tokeniser learns from a corpus, and what it does without."""

import functools
import itertools
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.jobs import prose
from fasthmm.tagging import Tagger, evaluate_raw, tag_files
from fasthmm.tagging.formats import blocks, streams
from fasthmm.tagging.text import running
from fasthmm.tagging.text.corpus import Corpus, TaggedSentence
from fasthmm.tagging.text.loops.segment_unspaced import best_cuts
from fasthmm.tagging.text.stored import Stored
from fasthmm.tagging.text.tokeniser import Habits
from tests.tagging.samples import pairs, tagged
from tests.tagging.test_tokeniser import cut

NOUNS = ["cat", "dog", "bird", "goat"]
OPENINGS = ["He left.", "The end.", "Also we do.", "If so, go.", "Bob went.", "I know.", "One day."]


def sentence(words, glued=lambda before, word: word in ".!"):
    found = TaggedSentence((word, "P" if word in ".!。" else "W") for word in words)
    found.space_after = [not glued(*pair) for pair in itertools.pairwise([*words, "A"])]
    return found


def letters(n, seed=0):
    """Make sentences with habits that no first guess has, and with many words that come once."""
    rng = random.Random(seed)
    for _ in range(n):
        new = "".join(rng.choices("bcdfghklmnprstvz", k=3)).title()
        noun = rng.choice(NOUNS)
        yield sentence(
            rng.choice(
                [
                    ["We", "saw", "a", noun, "."],
                    ["We", "met", f"{new}.", "Alder", "today", "."],
                    ["We", "use", "Wow", "!", "Mail", "today", "."],
                    ["We", "like", "Alder", "today", "."],
                    ["Best", "regards"],
                ]
            )
        )


def ideographs(n, seed=0):
    """Make sentences in which two letters that never recur, and then a suffix, are a word."""
    rng = random.Random(seed)
    for _ in range(n):
        name = "".join(chr(rng.randrange(0x6800, 0x9000)) for _ in range(2)) + "市"
        words = [rng.choice(["我们", "他"]), rng.choice(["喜欢", "去"]), name, "。"]
        yield TaggedSentence((word, f"T{i}") for i, word in enumerate(words))


@functools.cache
def taught(corpus=letters, n=300):
    return Tagger.train(corpus(n), "add-alpha")


LETTER = "We met Qux. Alder today. Best regards We use Wow! Mail today."


def a_paragraph(found):
    found.opens_paragraph = True
    return found


@pytest.mark.parametrize("keep", [lambda s: s, list, a_paragraph], ids=["spaced", "bare", "apart"])
def test_a_corpus_teaches_sentence_ends_and_abbreviations(keep):
    tagger = Tagger.train(map(keep, letters(300)), "add-alpha")
    expected = "We|met|Qux.|Alder|today|. ¶ Best|regards ¶ We|use|Wow|!|Mail|today|."
    assert cut(tagger, LETTER) == expected
    assert cut(tagger, "We like\n\nAlder? We saw") == "We|like ¶ Alder|? ¶ We|saw"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (LETTER, "We|met|Qux|. ¶ Alder|today|. ¶ Best|regards|We|use|Wow|! ¶ Mail|today|."),
        ("We met T. S. Alder.We saw", "We|met|T.|S.|Alder|. ¶ We|saw"),
        ("1. We saw. 2. We met 3. We use", "1.|We|saw|. ¶ 2.|We|met|3|. ¶ We|use"),
        ("We saw. we met Jan. 5 in fig. b", "We|saw|. ¶ we|met|Jan.|5|in|fig.|b"),
        ("We saw U.S. Alder in U.S. We met", "We|saw|U.S.|Alder|in|U.S. ¶ We|met"),
        ("We saw... a cat (a goat!) today", "We|saw|...|a|cat|(|a|goat|!|)|today"),
    ],
)
def test_a_small_corpus_gets_the_first_guess(text, expected):
    assert cut(taught(letters, 40), text) == expected


def test_a_known_ordinal_ends_no_sentence():
    tagger = Tagger.train(pairs("Sie/P kommt/V am/A 3./O Mai/N ./S\n" * 3), "add-alpha")
    assert cut(tagger, "am 3. Mai. Sie kommt am 4. Mai") == "am|3.|Mai|. ¶ Sie|kommt|am|4.|Mai"


def test_new_words_are_found_in_a_script_without_spaces():
    gold = list(ideographs(50, seed=1))
    text = "".join(word for one in gold for word, _ in one)
    assert taught(ideographs).tokenise(text) == [[word for word, _ in one] for one in gold]
    assert (
        cut(taught(ideographs, 20), "他去南京市。“去。”他去")
        == "他|去|南|京|市|。 ¶ “|去|。|” ¶ 他|去"
    )


@given(st.lists(st.tuples(st.integers(1, 2), *[st.floats(-4, 4)] * 2), min_size=1, max_size=6))
def test_the_best_cuts_are_the_likeliest(rows):
    steps, *odds = map(np.array, zip(*rows, strict=True))
    seams, odds, found = steps.cumsum(), np.array(odds), np.empty(len(rows), np.uint8)

    def log_probability(cuts):
        after_cut = np.append(1, cuts[:-1]).astype(int) | (steps > 1)
        chosen = odds[after_cut, np.arange(len(cuts))]
        return np.sum(chosen * cuts - np.logaddexp(0, chosen))

    best_cuts(seams, odds, found)
    best = max(map(log_probability, itertools.product([0, 1], repeat=len(rows))))
    assert log_probability(found) == pytest.approx(best)


@pytest.mark.parametrize("corpus", [letters, ideographs])
def test_what_was_learned_is_saved(tmp_path, corpus):
    taught(corpus).save(tmp_path / "model")
    text = LETTER + "他去南京市。"
    assert cut(Tagger.load(tmp_path / "model"), text) == cut(taught(corpus), text)


@pytest.mark.parametrize("weights", [np.zeros(1000, np.int8), np.zeros(1 << 18, np.int64)])
def test_damaged_weights_are_refused(weights):
    with pytest.raises(ValueError, match="cut_ends"):
        Habits.restore(Stored(taught().tokeniser.habits.arrays() | {"cut_ends": weights}))


def test_a_large_corpus_is_learned_in_pieces(monkeypatch):
    monkeypatch.setattr(running, "_WORDS_AT_ONCE", 200)
    whole = running.text_to_learn_from(Corpus.of(letters(300)))
    pieces = list(whole.pieces())
    assert len(pieces) > 5
    assert b" ".join(piece.text for piece in pieces) == whole.text.rstrip()
    assert evaluate_raw(Tagger.train(letters(300), "add-alpha"), letters(99, 1)).sentences.f1 == 1


def test_spacing_is_guessed_where_a_corpus_has_none():
    corpus = Corpus.of(pairs('He/W said/W "/P go/W (/P now/W )/P "/P ./P\n他/W 去/W 。/P\nNo/W'))
    assert running.text_to_learn_from(corpus).text.decode() == 'He said "go (now)". 他去。No '


PIECES = [
    *["We", "met", "Qux", "Alder", "Best", "regards", "Wow", "1", "T", "他", "去", "市"],
    *' .!。"([])\n\u0301\u200b`',
    " ",
]
paragraphs = st.lists(st.sampled_from(PIECES), max_size=12).map("".join)


@given(st.lists(paragraphs, max_size=4), st.sampled_from([letters, ideographs]))
def test_no_paragraph_depends_on_another(texts, corpus):
    tokenise = taught(corpus).tokenise
    assert tokenise("\n\n".join(texts)) == [one for text in texts for one in tokenise(text)]


def test_a_long_token_is_the_same_whatever_paragraph_comes_before():
    tokenise, address = Tagger.english().tokenise, "http://example.com/" + "long-" * 20
    texts = [f"{before} {address} {after}" for before in ("See", "Yes.") for after in OPENINGS]
    alone = [sentence for text in texts for sentence in tokenise(text)]
    for seed in range(20):
        lead = "".join(random.Random(seed).choices("abcdefgh", k=8))
        together = tokenise("".join(f"{lead}\n\n{text}\n\n" for text in texts))
        assert [sentence for sentence in together if sentence != [lead]] == alone


@pytest.mark.parametrize("corpus", [letters, ideographs])
def test_blocks_change_nothing_that_was_learned(tmp_path, monkeypatch, corpus, many_cores):
    pieces = [piece for piece in PIECES if piece != "\n"] + [" "] * 12
    text = "".join(random.Random(0).choices(pieces, k=20_000))
    whole = tagged(tmp_path, text, taught(corpus), format="text")
    monkeypatch.setattr(streams, "CHUNK_BYTES", 499)
    monkeypatch.setattr(blocks, "CHUNK_BYTES", 499)
    assert taught(corpus).tokeniser.last_cut(text.encode()[:499], opens_sentence=True)
    assert tagged(tmp_path, text, taught(corpus), n_jobs=3, format="text") == whole


@pytest.mark.parametrize(
    ("treebank", "tokens", "sentences"),
    [("en_ewt", 99, 87), ("fr_sequoia", 99.3, 88), ("zh_gsdsimp", 84, 97)],
)
def test_f1_on_dev_splits(shared_data, treebank, tokens, sentences):
    figures = prose.figures(treebank, "dev")
    assert figures["tokens"] >= tokens
    assert figures["sentences"] >= sentences


def test_a_block_that_ends_between_touching_sentences_keeps_that(tmp_path, monkeypatch):
    def conllu(text):
        (source := tmp_path / "a.txt").write_text(text)
        tag_files(Tagger.english(), source, tmp_path / "o.conllu")
        return (tmp_path / "o.conllu").read_text()

    text = "It ends here.They go on.We do too. " * 200 + "The end."
    whole = conllu(text + "\n")
    monkeypatch.setattr(streams, "CHUNK_BYTES", 499)
    monkeypatch.setattr(blocks, "CHUNK_BYTES", 499)
    assert conllu(text) == whole
    assert whole.count("SpaceAfter=No") == 5 * 200 + 1
