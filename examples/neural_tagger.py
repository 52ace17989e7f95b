"""Train a small part-of-speech tagger: a bidirectional LSTM, with a CRF as its last layer."""

from pathlib import Path

import torch
from torch import nn
from torch.nn.utils.rnn import pack_sequence, pad_packed_sequence, pad_sequence

from fasthmm.torch import CRF


def read(name):
    """Each line of word/TAG tokens, as its words and its tags."""
    lines = Path(__file__).with_name(name).read_text(encoding="utf-8").splitlines()
    return [list(zip(*(x.rsplit("/", 1) for x in line.split()), strict=True)) for line in lines]


def clues(word):
    """The word, and what still says something of a word that training never saw."""
    return word.lower(), f"-{word[-2:]}", f"capital: {word[0].isupper()}"


class Tagger(nn.Module):
    def __init__(self, known_clues, n_tags, size=32):
        super().__init__()
        self.codes = {clue: code for code, clue in enumerate(known_clues, start=1)}
        self.embed = nn.Embedding(len(self.codes) + 1, size, padding_idx=0)
        # Hiding whole clues teaches it to do without the word.
        self.hide = nn.Dropout1d(0.3)
        self.lstm = nn.LSTM(size, size, bidirectional=True)
        self.score = nn.Linear(2 * size, n_tags)
        self.crf = CRF(n_tags, batch_first=True)

    def forward(self, sentences):
        """Each tag's score at each word, (B, T, K), and the mask of the words, (B, T)."""
        codes = [[[self.codes.get(c, 0) for c in clues(w)] for w in words] for words in sentences]
        vectors = [self.hide(self.embed(torch.tensor(sentence))).sum(1) for sentence in codes]
        states, _ = self.lstm(pack_sequence(vectors, enforce_sorted=False))
        states, lengths = pad_packed_sequence(states, batch_first=True)
        return self.score(states), torch.arange(states.shape[1]) < lengths[:, None]


torch.manual_seed(0)
sentences, answers = zip(*read("sample-train.txt"), strict=True)
names = sorted({tag for tags in answers for tag in tags})
targets = pad_sequence([torch.tensor([*map(names.index, tags)]) for tags in answers], True)
tagger = Tagger(sorted({c for words in sentences for w in words for c in clues(w)}), len(names))

optimiser = torch.optim.Adam(tagger.parameters(), lr=0.03)
for epoch in range(1, 61):
    emissions, mask = tagger(sentences)
    loss = -tagger.crf(emissions, targets, mask, reduction="token_mean")
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    if epoch % 20 == 0:
        print(f"epoch {epoch}: {loss.item():.3f} a word")

sentences, answers = zip(*read("sample-test.txt"), strict=True)
paths = tagger.crf.decode(*tagger.eval()(sentences))
found = [names[code] for path in paths for code in path]
right = [tag for tags in answers for tag in tags]
accuracy = sum(a == b for a, b in zip(found, right, strict=True)) / len(right)
print(*(f"{word}/{tag}" for word, tag in zip(sentences[0], found, strict=False)))
print(f"{accuracy:.0%} of {len(right)} new tokens are right")
