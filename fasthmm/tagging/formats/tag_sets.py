"""Keep one tag set's tags out of a CoNLL-U column that belongs to another."""

from collections.abc import Collection, Iterator, Sequence

import numpy as np

from fasthmm.arrays import Array
from fasthmm.tagging.formats.columns import Columns, tag_columns
from fasthmm.tagging.formats.errors import FormatError
from fasthmm.tagging.formats.scanning import Scanned, lines_in
from fasthmm.tagging.options import Column

# A model lacks the rarer tags of its set, which gold files have all the same.
_UNIVERSAL, _PENN = (
    frozenset(tags.split())
    for tags in (
        "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X",
        "CC CD DT EX FW IN JJ JJR JJS LS MD NN NNP NNPS NNS PDT POS PRP PRP$ RB RBR RBS RP SYM TO "
        "UH VB VBD VBG VBN VBP VBZ WDT WP WP$ WRB # $ , . : `` '' ( ) -LRB- -RRB- "
        "ADD AFX GW HYPH NFP XX",
    )
)
_BLANK, _OTHER = "_", "X"
_SAMPLE = 128  # filled cells of a block
# Multiples of the golden ratio: any number of the first spread evenly, and follow no period.
_SPREAD = np.arange(1024) * (5**0.5 - 1) / 2 % 1


def cells_of(tags: Sequence[str], column: Column | None) -> list[Sequence[str]]:
    """Return what each tag puts in each of `tag_columns`."""
    if column != "upos+feats":
        return [tags]
    return [[tag.partition("|")[part] or _BLANK for tag in tags] for part in (0, 2)]


def tags_to_write(tags: Sequence[str], own: Column, asked: Column | None) -> Sequence[str]:
    """Return a model's tags as they go into the column `asked`, if they belong there."""
    if own == "upos+feats" and asked == "upos":
        return cells_of(tags, own)[0]
    if own == "xpos" and asked != own and known_set(tags) is not _UNIVERSAL:
        raise ValueError(
            f"the model's tags ({_some(tags)}) are not universal, and belong in XPOS: "
            f"leave out --column, or use a model trained with --column {asked}"
        )
    return tags


def refuse_other_gold(
    scanned: Scanned, columns: Columns, tags: Sequence[str], column: Column | None
) -> None:
    """Raise FormatError if writing `tags` over a block of CoNLL-U would erase another tag set."""
    rows = scanned.columns
    if rows is None or not len(rows):
        return
    sample = rows.take((_SPREAD * len(rows)).astype(np.intp), axis=0)
    for name, ours in zip(tag_columns(column), cells_of(tags, column), strict=True):
        number = columns.require(name)
        cells = _filled_cells(scanned, sample, number)
        gold = [scanned.text[start:end].decode() for start, end in cells]
        if set(gold).issubset(ours):
            continue
        if set(ours) == {_BLANK} if name == "FEATS" else _is_other_set(gold, set(ours)):
            first, _ = next(_filled_cells(scanned, rows, number))
            raise FormatError(
                "",
                1 + lines_in(scanned.text[:first]),
                f"the {name} column holds another tag set ({_some(gold)}) than the "
                f"model's ({_some(ours)}); choose another --column or model, or blank it with _",
            )


def _filled_cells(scanned: Scanned, rows: Array, column: int) -> Iterator[tuple[int, int]]:
    """Return where the first cells that are not blank start and end, in some of a block's rows."""
    starts, ends = rows[:, column], rows[:, column + 1] - 1
    filled = np.flatnonzero(ends - starts > (scanned.batch.data.take(starts) == ord(_BLANK)))
    return zip(starts[filled[:_SAMPLE]].tolist(), ends[filled[:_SAMPLE]].tolist(), strict=True)


def _is_other_set(gold: list[str], ours: set[str]) -> bool:
    our_set, their_set = known_set(ours), known_set(gold)
    if len(set(gold)) == 1 and (gold[0] == _OTHER or not their_set):
        return False  # one value throughout is a placeholder
    allowed = ours | our_set
    foreign = sum(tag not in allowed for tag in gold) / len(gold)
    # With neither set known, the model may just have been trained on little.
    return foreign > (0.25 if our_set or their_set else 0.5)


def known_set(tags: Collection[str]) -> frozenset[str]:
    """Return the well-known set that nearly all of the tags are from; else an empty one."""
    for known in _UNIVERSAL, _PENN:
        if sum(tag in known for tag in tags) >= 0.8 * len(tags):
            return known
    return frozenset()


def _some(tags: Collection[str]) -> str:
    return " ".join(f"{tag:.20}" for tag in list(dict.fromkeys(tags))[:4])
