"""A linear-chain conditional random field, with the interface and the parameters of pytorch-crf."""

import contextlib
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from fasthmm.arrays import Array
from fasthmm.inference import checks
from fasthmm.inference.scratch import counting
from fasthmm.torch.chains import Chains, TaggedChains, as_array
from fasthmm.torch.partition import potentials, untraced, values_of

_REDUCTIONS = ("none", "sum", "mean", "token_mean")
_FIRST_SIZE = 0.1
_PARAMETERS = {"start": "start_transitions", "end": "end_transitions"}


class CRF(nn.Module):
    """The last layer of a tagger: it scores whole sequences of tags, and finds the best.

    It loads the ``state_dict`` of pytorch-crf's ``CRF``, which loads this one's. Below, a batch has
    the axes (T, B), or with `batch_first` (B, T).

    Parameters
    ----------
    num_tags : int
        The number of tags, K.
    batch_first : bool
        Whether a batch's first axis is that of the sequences.

    Attributes
    ----------
    start_transitions, end_transitions : Parameter of shape (K,)
        The score of each tag as a sequence's first, and as its last.
    transitions : Parameter of shape (K, K)
        The score of the column's tag after the row's; -inf forbids it.
    """

    def __init__(self, num_tags: int, batch_first: bool = False) -> None:
        super().__init__()
        if num_tags < 1:
            raise ValueError(f"invalid number of tags: {num_tags}; num_tags must be at least 1")
        self.num_tags, self.batch_first = num_tags, batch_first
        self.start_transitions = nn.Parameter(torch.empty(num_tags))
        self.end_transitions = nn.Parameter(torch.empty(num_tags))
        self.transitions = nn.Parameter(torch.empty(num_tags, num_tags))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw every score anew, evenly between -0.1 and 0.1."""
        for scores in self.start_transitions, self.end_transitions, self.transitions:
            nn.init.uniform_(scores, -_FIRST_SIZE, _FIRST_SIZE)

    def extra_repr(self) -> str:
        """The text between the brackets of the module's ``repr``."""
        return f"num_tags={self.num_tags}"

    @untraced
    def forward(
        self, emissions: Tensor, tags: Tensor, mask: Tensor | None = None, reduction: str = "sum"
    ) -> Tensor:
        """Compute log P(tags | emissions). The loss is its negative.

        Parameters
        ----------
        emissions : Tensor of shape (T, B, K)
            The score of each tag at each step.
        tags : Tensor of shape (T, B)
            Integers from 0 to K - 1.
        mask : Tensor of shape (T, B), optional
            True for each sequence's steps, of which it has at least one, and then False. Where it
            is False, neither `emissions` nor `tags` is read.
        reduction : {"sum", "mean", "token_mean", "none"}
            The sum over the batch; that over B, or over the steps; or each sequence's own.

        Returns
        -------
        Tensor of shape (), or (B,) for "none"
        """
        if reduction not in _REDUCTIONS:
            raise ValueError(f"invalid reduction: {reduction}; it is one of {_REDUCTIONS}")
        with self._in_users_terms():
            tensors, lengths = self._batch(emissions, mask)
            known = self._by_sequence("tags", tags, emissions)
            chains = TaggedChains(potentials(tensors), lengths, known)
        count = {"mean": len(lengths), "token_mean": int(lengths.sum())}.get(reduction, 1)
        learning = torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors)
        summed = learning and reduction != "none"
        values = values_of(chains, -1.0 / max(count, 1), summed, *tensors)
        return values if summed or reduction == "none" else values.sum()

    @untraced
    def decode(self, emissions: Tensor, mask: Tensor | None = None) -> list[list[int]]:
        """Find each sequence's best tags.

        Parameters
        ----------
        emissions, mask
            As for `forward`.

        Returns
        -------
        list of B lists of int
            Each is as long as its sequence.
        """
        with self._in_users_terms():
            tensors, lengths = self._batch(emissions, mask)
            return Chains(potentials(tensors), lengths, "paths").best_paths()

    @contextlib.contextmanager
    def _in_users_terms(self) -> Iterator[None]:
        """Have errors name this module's parameters, and places along the user's axes."""
        try:
            with checks.renamed(_PARAMETERS):
                yield
        except checks.PlacedError as error:
            name = error.name.removeprefix("log_")
            if self.batch_first or name not in ("emissions", "tags", "mask"):
                raise
            sequence, step, *rest = error.index
            raise checks.PlacedError(name, (step, sequence, *rest), error.complaint) from None

    def _by_sequence(self, name: str, values: Tensor, emissions: Tensor) -> Array:
        """The argument `name`, as an array (B, T)."""
        if values.shape != emissions.shape[:2]:
            raise ValueError(
                f"{name} must have the shape {tuple(emissions.shape[:2])}, as the first two axes "
                f"of emissions do, not {tuple(values.shape)}"
            )
        return as_array(values) if self.batch_first else as_array(values).T

    def _batch(
        self, emissions: Tensor, mask: Tensor | None
    ) -> tuple[tuple[Tensor, Tensor, Tensor, Tensor], Array]:
        """The scores as `log_partition` takes them, and the sequences' lengths (B,)."""
        if emissions.ndim != 3 or emissions.shape[2] != self.num_tags:
            axes = "B, T" if self.batch_first else "T, B"
            raise ValueError(
                f"emissions must have the shape ({axes}, {self.num_tags}), "
                f"not {tuple(emissions.shape)}"
            )
        scores = emissions if self.batch_first else emissions.transpose(0, 1)
        if not scores.shape[1]:
            raise ValueError("emissions has no steps; every sequence needs at least one")
        if mask is None:
            lengths = np.full(len(scores), scores.shape[1])
        else:
            steps = self._by_sequence("mask", mask, emissions).astype(bool, copy=False)
            lengths = steps.sum(axis=1)
            faults = ~steps & (counting(steps.shape[1]) < np.maximum(lengths, 1)[:, np.newaxis])
            rule = "the mask of the first timestep must all be on, and a sequence has no gaps"
            checks.refuse_where("mask", steps, faults, rule)
        return (self.start_transitions, self.transitions, scores, self.end_transitions), lengths
