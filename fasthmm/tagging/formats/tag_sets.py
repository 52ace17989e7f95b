"""Tell one tag set from another."""

from collections.abc import Collection

# A model lacks the rarer tags of its set, which gold files have all the same.
UNIVERSAL, _PENN = (
    frozenset(tags.split())
    for tags in (
        "ADJ ADP ADV AUX CCONJ DET INTJ NOUN NUM PART PRON PROPN PUNCT SCONJ SYM VERB X",
        "CC CD DT EX FW IN JJ JJR JJS LS MD NN NNP NNPS NNS PDT POS PRP PRP$ RB RBR RBS RP SYM TO "
        "UH VB VBD VBG VBN VBP VBZ WDT WP WP$ WRB # $ , . : `` '' ( ) -LRB- -RRB- "
        "ADD AFX GW HYPH NFP XX",
    )
)
_OTHER = "X"


def is_other_set(gold: list[str], ours: set[str]) -> bool:
    """Say whether a sample of gold tags is from another set than a model's."""
    our_set, their_set = known_set(ours), known_set(gold)
    if len(set(gold)) == 1 and (gold[0] == _OTHER or not their_set):
        return False  # one value throughout is a placeholder
    allowed = ours | our_set
    foreign = sum(tag not in allowed for tag in gold) / len(gold)
    # With neither set known, the model may just have been trained on little.
    return foreign > (0.25 if our_set or their_set else 0.5)


def known_set(tags: Collection[str]) -> frozenset[str]:
    """Return the well-known set that nearly all of the tags are from; else an empty one."""
    for known in UNIVERSAL, _PENN:
        if sum(tag in known for tag in tags) >= 0.8 * len(tags):
            return known
    return frozenset()


def some_of(tags: Collection[str]) -> str:
    """Show a few distinct tags, in a message."""
    return " ".join(f"{tag:.20}" for tag in list(dict.fromkeys(tags))[:4])
