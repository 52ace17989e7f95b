"""What each Unicode character is to the tagger, and the keys by which words are known."""

import functools
import itertools
import unicodedata
from typing import NamedTuple

import numpy as np

from fasthmm.arrays import Array, frozen
from fasthmm.tagging import buffers
from fasthmm.tagging.text.batch import MAX_TOKEN_BYTES, PADDING, Batch
from fasthmm.tagging.text.loops import spelling

_SIZE = 0x20000  # the planes above hold ideographs and little else
# In these large blocks no character has parts or a case, and all get the kind of the first:
# ideographs, Yi, private use, cuneiform and hieroglyphs, Tangut and old kana, and unused codes.
_UNIFORM = [
    (0x3400, 0x4DC0),
    (0x4E00, 0xA48D),
    (0xD800, 0xF900),
    (0x12000, 0x16100),
    (0x17000, 0x1BC00),
    (0x1BD00, 0x1CC00),
]

_KIND_OF_CATEGORY = {
    "Ll": spelling.LOWER,
    **dict.fromkeys(["Lu", "Lt"], spelling.UPPER),
    **dict.fromkeys(["Lo", "Lm", "Mn", "Mc", "Me", "Cf"], spelling.CASELESS),
    **dict.fromkeys(["Nd", "Nl", "No"], spelling.DIGIT),
    **dict.fromkeys(["Ps", "Pi"], spelling.OPENER),
    **dict.fromkeys(["Pe", "Pf"], spelling.CLOSER),
    **dict.fromkeys(["Zs", "Zl", "Zp"], spelling.SPACE),
}
_UNSPACED_SCRIPTS = {
    spelling.THAI_LIKE: [(0x0E00, 0x0F00), (0x1000, 0x10A0), (0x1780, 0x1800)],
    spelling.HIRAGANA: [(0x3040, 0x30A0)],
    spelling.KATAKANA: [(0x30A0, 0x3100), (0xFF66, 0xFFA0)],
    spelling.HAN: [(0x3005, 0x3007), (0x3400, 0xA000), (0xF900, 0xFB00)],
}
_CHARACTERS_OF_KIND = {
    spelling.HYPHEN: "-",
    spelling.APOSTROPHE: "'",
    spelling.JOINER: "@#&",
    spelling.SLASH: "/",
    spelling.PERIOD: ".",
    spelling.STOP: "!?…؟۔।॥։።",
    spelling.WIDE_STOP: "。！？｡",
    spelling.COMMA: ",;:，；：、،",
    spelling.QUOTE: '"',
    spelling.SPACE: "\t\v\f\x85",
    spelling.NEWLINE: "\n\r",
}
_SAME_AS = {"'": "’‘‛ʼ´\u1ffdˊ′＇", "-": "\u2010\u2011", " ": "\xa0\u202f\u2009"}
# These differ as the cases of a letter do: a word that training saw in one serves for the others.
_VARIANTS_OF = {'"': "“”„", " ": "_"}
# The soft hyphen, marks of direction, joiners and variation selectors change no word.
_INVISIBLE = [
    *(0xAD, 0x34F, 0x61C, 0x17B4, 0x17B5),
    *range(0x180B, 0x1810),
    *range(0x200C, 0x2010),
    *range(0x202A, 0x202F),
    *range(0x2060, 0x2070),
    *range(0xFE00, 0xFE10),
    *range(0x1BCA0, 0x1BCA4),
    *range(0x1D173, 0x1D17B),
]
# Latin digraphs, and the presentation forms of Latin, Armenian, Hebrew and Arabic.
_LIGATURES = [(0x132, 0x134), (0x1C4, 0x1CD), (0x1F1, 0x1F4), (0xFB00, 0xFDFC), (0xFE70, 0xFEFD)]
_SKIN_TONES = slice(0x1F3FB, 0x1F400)


def _scrambled(codes: Array) -> Array:
    """Hash code points into the upper 56 bits of a number."""
    hashes = np.add(codes, 1, dtype=np.uint64)
    for _ in range(2):
        hashes *= spelling.BASE
        hashes ^= hashes >> np.uint64(32)
    hashes <<= np.uint64(8)
    return hashes


def _codes(text: str) -> Array:
    return np.frombuffer(text.encode("utf-32-le", "surrogatepass"), "<u4")


def _text(codes: Array) -> str:
    return codes.astype("<u4").tobytes().decode("utf-32-le", "surrogatepass")


def _firsts(parts: Array) -> Array:
    """Return where each character's parts start, among parts with a NUL between characters."""
    return np.append(0, np.flatnonzero(parts == 0)[1:] + 1)


def _kinds(codes: Array) -> Array:
    """Return every code point's kind. Those left out of `codes` have that of the one before."""
    categories = map(unicodedata.category, _text(codes))
    kinds = np.frombuffer(
        bytearray(map(_KIND_OF_CATEGORY.get, categories, itertools.repeat(spelling.SYMBOL))),
        np.uint8,
    ).repeat(np.diff(codes, append=_SIZE))
    for kind, ranges in _UNSPACED_SCRIPTS.items():
        for start, end in ranges:
            script = kinds[start:end]
            script[script == spelling.CASELESS] = kind
    for kind, members in _CHARACTERS_OF_KIND.items():
        kinds[_codes(members)] = kind
    return kinds


def _ligatures() -> dict[str, str]:
    """Return the letters that each ligature stands for."""
    found = {"œ": "oe", "Œ": "Oe"}
    for start, end in _LIGATURES:
        for ligature in map(chr, range(start, end)):
            parts = unicodedata.normalize("NFKC", ligature)
            # A text has room for a letter a byte.
            if parts != ligature and parts.isalpha() and len(parts) <= len(ligature.encode()):
                found[ligature] = parts
    return found


@functools.cache
def alphabet() -> Array:
    """Return the letter of every code point, laid out as `loops.spelling` describes."""
    is_varied = np.ones(_SIZE, np.bool_)
    for start, end in _UNIFORM:
        is_varied[start + 1 : end] = False
    codes = np.flatnonzero(is_varied).astype(np.int32)
    # One call decomposes them all; the NULs, the first of which is code point 0, keep them apart.
    decomposed = unicodedata.normalize("NFD", _text(np.stack([codes, 0 * codes], 1).ravel()[:-1]))
    parts = _codes(decomposed)
    bases = np.minimum(parts[_firsts(parts)], _SIZE - 1)
    attaches = np.zeros(_SIZE, np.bool_)
    attaches[codes] = np.frombuffer(bytes(map(unicodedata.combining, _text(codes))), np.uint8)
    attaches[parts[1:][(parts[1:] != 0) & (parts[:-1] != 0)]] = attaches[_SKIN_TONES] = True
    flags = _kinds(codes)
    flags[flags == spelling.UPPER] |= 1 << spelling.VARIANT_SHIFT
    flags[attaches] |= spelling.ATTACHES
    flags[codes] = flags[bases]

    parts = _codes(decomposed.casefold())
    letters = _scrambled(np.arange(_SIZE, dtype=np.uint32))
    letters[codes] = np.add.reduceat(_scrambled(parts) * (parts != 0), _firsts(parts))
    letters |= flags
    letters[_INVISIBLE] = spelling.INVISIBLE
    letters[0x200B], letters[0xFEFF] = spelling.ZERO_WIDTH_SPACE, spelling.BYTE_ORDER_MARK
    letters[ord("`")] |= np.uint64(spelling.ATTACHES)
    for ligature, plain in _ligatures().items():
        packed = sum(ord(part) << i * spelling.CODE_BITS for i, part in enumerate(plain))
        letters[ord(ligature)] = packed << 8 | spelling.ATTACHES | spelling.LIGATURE
    for plain, others in _SAME_AS.items():
        letters[_codes(others)] = letters[ord(plain)]
    for plain, others in _VARIANTS_OF.items():
        for variant, other in enumerate(others, 1):
            letters[ord(other)] = letters[ord(plain)] | np.uint64(variant << spelling.VARIANT_SHIFT)
    letters[ord("_")] ^= np.uint64(spelling.SPACE ^ spelling.JOINER)
    return frozen(letters, np.uint64)


class Spellings(NamedTuple):
    """Facts about n words, each of shape (n,).

    Attributes
    ----------
    exact : ndarray
        A key that ignores only invisible marks, and how accents, ligatures and apostrophes are
        encoded.
    folded : ndarray
        A key that ignores case too.
    first_kind : ndarray
        What sort of character starts the word.
    kinds : ndarray
        A bit for each sort of character in the word.
    """

    exact: Array
    folded: Array
    first_kind: Array
    kinds: Array


def room_to_spell(n_bytes: int = MAX_TOKEN_BYTES) -> spelling.Spelled:
    """Allocate what spelling a text of up to `n_bytes` needs."""
    size = n_bytes + spelling.LOOKAHEAD
    letters, keys = buffers.empty((2, size), np.uint64)
    return spelling.Spelled(alphabet(), letters, buffers.empty(size, np.uint32), keys)


def spell(text: bytes) -> tuple[spelling.Spelled, int]:
    """Return the letters of prose, and their number."""
    data, spelled = buffers.joined(text, PADDING), room_to_spell(len(text))
    return spelled, spelling.spell_text(data, len(text), spelled)


def spellings(batch: Batch) -> Spellings:
    """Describe every token of a batch."""
    out = buffers.empty((len(Spellings._fields), len(batch.starts)), np.uint64)
    spelling.describe_words(batch.data, batch.starts, batch.ends, room_to_spell(), out)
    return Spellings(*out)
