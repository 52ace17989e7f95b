import functools
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fasthmm.tagging import Tagger
from fasthmm.tagging.text.batch import texts
from fasthmm.tagging.text.corpus import TaggedSentence
from tests.tagging.samples import french_tagger, pairs, tagged

english = functools.cache(Tagger.english)


def cut(tagger, text):
    return " ¶ ".join("|".join(words) for words in tagger.tokenise(text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", ""),
        ("(Hello), world!", "(|Hello|)|,|world|!"),
        ("Zork's dog can't, isn’t", "Zork|'s|dog|ca|n't|,|is|n’t"),
        ("Mr. Zork left. He ran.", "Mr.|Zork|left|. ¶ He|ran|."),
        ("Q. Zork of the X.Y.Z. came", "Q.|Zork|of|the|X.Y.Z.|came"),
        ("It was $4,071.25, or 31%, at 10:37.", "It|was|$|4,071.25|,|or|31|%|,|at|10:37|."),
        (
            "See https://a.example/b?c=1, or z@q.example.",
            "See|https://a.example/b?c=1|,|or|z@q.example|.",
        ),
        (
            '"Stop!" he said. "Why?!" She left...',
            '"|Stop|!|"|he|said|. ¶ "|Why|?!|" ¶ She|left|...',
        ),
        ("red,green--blue", "red|,|green|--|blue"),
        ("A title\n\nThe line\nwraps", "A|title ¶ The|line|wraps"),
        ("A title\r\n \r\nThe line\r\nwraps", "A|title ¶ The|line|wraps"),
        ("\ufeffone\xa0two", "one|two"),
        ("On Jan. 5, Feb. 6, Aug.\n7.", "On|Jan.|5|,|Feb.|6|,|Aug.|7|."),
        ("No. 5, pp. 4-5, approx. 3", "No.|5|,|pp.|4-5|,|approx.|3"),
        ("Zork et al. (2020) agree", "Zork|et|al.|(|2020|)|agree"),
        ("He left. 20 saw it. 5 ran.", "He|left|. ¶ 20|saw|it|. ¶ 5|ran|."),
        (
            "He left.[1] She came.[2][3] We sat.",
            "He|left|.|[|1|] ¶ She|came|.|[|2|]|[|3|] ¶ We|sat|.",
        ),
        ("Er: »Nein.« Dann ging er. »Ja.«", "Er|:|»|Nein|.|« ¶ Dann|ging|er|. ¶ »|Ja|.|«"),
        ('"Really?"\nshe asked.', '"|Really|?|"|she|asked|.'),
        ("It ended.The next began.", "It|ended|. ¶ The|next|began|."),
        ("Ask Ann.Smith@q.example", "Ask|Ann.Smith@q.example"),
        ("$.50 or .5", "$|.50|or|.5"),
        ('"https://x.com/a">this', '"|https://x.com/a|"|>|this'),
        ("https://x.com/a—it", "https://x.com/a|—|it"),
    ],
)
def test_english(text, expected):
    assert cut(english(), text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("L’ami mange-t-il aujourd'hui ?", "L’|ami|mange|-t-il|aujourd'hui|?"),
        ("Du café, 10 000 porte-plumes.", "de|le|café|,|10 000|porte-plumes|."),
        ("« Oui ! » Il parle.", "«|Oui|!|» ¶ Il|parle|."),
    ],
)
def test_the_lexicon_decides(text, expected):
    assert cut(french_tagger(), text) == expected
    decomposed = functools.partial(unicodedata.normalize, "NFD")
    assert cut(french_tagger(), decomposed(text)) == decomposed(expected)


@pytest.mark.parametrize(
    "token",
    [
        "first.last+tag@mail.example.com",
        "https://en.wikipedia.org/wiki/Python_(language)",
        "https://x.com/a?b=c==",
        "www.x.com?a=1",
        "www.my-site.com:8080/a/",
        ".5",
    ],
)
def test_addresses_and_numbers_stay_whole(token):
    assert (
        cut(english(), f"{token} or ({token}), {token}.") == f"{token}|or|(|{token}|)|,|{token}|."
    )


@pytest.mark.parametrize("gap", ["\n", "\r\n", "  ", " \n  "])
def test_a_word_with_spaces_may_be_wrapped(gap):
    text = f"(10{gap}000), 10{gap}000. Du café 10{gap}000"
    assert cut(french_tagger(), text) == "(|10 000|)|,|10 000|. ¶ de|le|café|10 000"


@pytest.mark.parametrize("gap", ["\n\n", "\r\n \n", "\t"])
def test_no_word_spans_a_blank_line_or_a_tab(gap):
    assert cut(french_tagger(), f"10{gap}000").replace(" ¶ ", "|") == "10|000"


def test_an_emoji_is_not_cut():
    emoji = ["🇫🇷", "🇺🇸", "👨", "👨\u200d👩\u200d👧", "🏳\ufe0f\u200d🌈", "👩🏽\u200d💻"]
    emoji.append("🏴\U000e0067\U000e0062\U000e0073\U000e0063\U000e0074\U000e007f")
    assert english().tokenise("".join(["Hi", *emoji, "!"])) == [["Hi", *emoji, "!"]]


def test_hyphens_and_ordinals_follow_the_corpus():
    tagger = Tagger.train(pairs("a/X well/X -/P known/X 3./N place/X"))
    assert cut(tagger, "the 12. ill-fated 555-1234") == "the|12.|ill|-|fated|555-1234"
    split = pairs("a/X -/P b/X\n" * 5)
    prefixed = Tagger.train([*split, *pairs("non-a/X non-b/X Non-c/X re-a/X")], "none")
    assert cut(prefixed, "non-fated re-fated") == "non-fated|re|-|fated"
    assert cut(french_tagger(), "the 12. ill-fated") == "the|12|.|ill-fated"


def test_a_contraction_that_spells_its_parts_keeps_the_text():
    sentence = TaggedSentence(pairs("we/P can/V not/R go/V")[0])
    sentence.contractions.append(("cannot", ("can", "not")))
    assert cut(Tagger.train([sentence]), "We CANNOT.") == "We|CAN|NOT|."
    mostly_whole = Tagger.train([sentence, *pairs("cannot/V\ncannot/V")])
    assert cut(mostly_whole, "We cannot.") == "We|cannot|."


def test_a_contraction_may_start_with_a_mark_of_direction():
    sentence = TaggedSentence(pairs("\u200fa/P b/N")[0])
    sentence.contractions.append(("\u200fab", ("\u200fa", "b")))
    assert cut(Tagger.train([sentence]), "ab \u200fab") == "a|b|\u200fa|b"


def test_a_script_without_spaces_is_cut_into_known_words():
    tagger = Tagger.train(pairs("我们/P 喜欢/V 北京/N 。/S\n北京/N 大学/N 很/D 大/A 。/S"))
    assert cut(tagger, "我们喜欢大学。北京很大，有コンピュータ20台。") == (
        "我们|喜欢|大学|。 ¶ 北京|很|大|，|有|コンピュータ|20|台|。"
    )


def test_text_without_stops_is_cut_for_its_length():
    assert list(map(len, english().tokenise("word " * 2500))) == [1000, 1000, 500]


@given(st.text("ab.A'’-1,/:@_ \n!)é\u0301漢。du[]+?=«🇫", max_size=40))
def test_nothing_but_white_space_is_lost(text):
    words = [word for sentence in english().tokenise(text) for word in sentence]
    assert all(words)
    assert "".join(words) == "".join(text.split())


@pytest.mark.parametrize(
    "text", ["a-" * 10**5, "a'" * 10**5, "a," * 10**5, "(." * 10**5], ids="-',("
)
def test_one_endless_chunk_is_refused_or_tagged(tmp_path, text):
    if text[1] in "-'":
        with pytest.raises(ValueError, match="line 1: a token is past the limit"):
            tagged(tmp_path, text)
    else:
        assert len(tagged(tmp_path, text).split()) == len(text)


def test_a_clitic_that_the_corpus_writes_on_joins_new_words():
    sentences = []
    for host in "Ann", "Bob", "Eve":
        sentences.append(TaggedSentence(pairs(f"{host}/N 's/P cat/N")[0]))
        sentences[-1].contractions.append((f"{host}'s", (host, "'s")))
    batch, surface = Tagger.train(sentences).tokeniser.split(b"Zork's cat 's")
    assert batch.words() == ["Zork", "'s", "cat", "'s"]
    assert [part.tolist() for part in surface] == [[0, 0, 7, 11], [6, 6, 10, 13], [2, 0, 1, 1]]


@given(
    st.lists(st.sampled_from(["10", "000", "du", "é", ",", " ", "  ", "\n", "\r\n"]), max_size=20)
)
def test_a_surface_as_written_cuts_the_text_itself(pieces):
    text, tokeniser = "".join(pieces).encode(), french_tagger().tokeniser
    batch, (starts, ends, parts) = tokeniser.split(text, as_written=True)
    usual, surface = tokeniser.split(text)
    assert (batch.words(), batch.bounds.tolist()) == (usual.words(), usual.bounds.tolist())
    assert batch.data[: len(text)].tobytes() == text
    written = [text[start:end].decode() for start, end in zip(starts, ends, strict=True)]
    assert all(token == token.strip() for token in written)
    assert [" ".join(token.split()) for token in written] == texts(usual.data, *surface[:2])
    assert parts.tolist() == surface.parts.tolist()


@pytest.mark.parametrize(
    "end", ["on Jan. 3.", "on Dec. 25.", "in Fig. 3.", "at No. 7.", "on p. 5."]
)
def test_a_number_after_its_label_can_end_a_sentence(end):
    first, second = Tagger.english().tokenise(f"We saw it {end} They paid.")
    assert (first[-1], second) == (".", ["They", "paid", "."])
