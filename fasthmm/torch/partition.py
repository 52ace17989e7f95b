"""The log-partition function, whose backward pass is the E-step."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn, TypeVar, cast

import numpy as np
import torch
from torch import Tensor

from fasthmm.inference.scratch import NO_VALUES
from fasthmm.torch.chains import Chains, Potentials, as_array

Function = TypeVar("Function", bound=Callable[..., Any])


def potentials(tensors: Sequence[Tensor | None]) -> Potentials:
    """The values of the tensors start, transitions, emissions and end."""
    return Potentials._make(None if tensor is None else as_array(tensor) for tensor in tensors)


def untraced(function: Function) -> Function:
    """Keep ``torch.compile`` out of `function`, without the cost of importing its compiler."""

    @functools.wraps(function)
    def call(*arguments: Any, **options: Any) -> Any:
        compiler: Any = torch.compiler
        if torch.jit.is_tracing():  # type: ignore[attr-defined, no-untyped-call]
            raise RuntimeError("fasthmm.torch cannot be traced: a trace would keep this one answer")
        run = compiler.disable(function) if compiler.is_compiling() else function
        return run(*arguments, **options)

    return cast(Function, call)


class _Final(torch.autograd.Function):
    """``apply(gradient, *sources)``: the gradient, which must not be taken for a constant."""

    @staticmethod
    def forward(ctx: Any, gradient: Tensor, *sources: Any) -> Tensor:
        return gradient.clone()

    @staticmethod
    def backward(ctx: Any, *_: Tensor) -> NoReturn:
        raise RuntimeError("fasthmm.torch can be differentiated only once")


class Values(torch.autograd.Function):
    """``apply(chains, factor, summed, *tensors)``: `factor` times the chains' values, or their sum.

    The tensors are those that the chains' scores came from. The gradients of a sum differ only by a
    factor from those that the forward pass can find, so then there is no second pass.
    """

    @staticmethod
    def forward(ctx: Any, chains: Chains, factor: float, summed: bool, *tensors: Any) -> Tensor:
        """Compute the result."""
        values, ctx.gradients = chains.gradients() if summed else (chains.values(), None)
        ctx.chains, ctx.factor = None if summed else chains, factor
        # The chains may read the tensors again, so autograd must notice any change to them.
        ctx.save_for_backward(*tensors)
        dtype = functools.reduce(torch.promote_types, (x.dtype for x in tensors if x is not None))
        dtype = dtype if dtype.is_floating_point else torch.get_default_dtype()
        result = factor * (values.sum() if summed else values)
        return torch.tensor(result, dtype=dtype, device=tensors[2].device)

    @staticmethod
    def backward(ctx: Any, upstream: Tensor) -> tuple[Tensor | None, ...]:
        """Compute each tensor's gradient, given that of the result."""
        tensors, gradients = ctx.saved_tensors, ctx.gradients
        if gradients is None:
            # Weights of at most 1 leave the E-step its room. An infinite scale spoils all, as due.
            weights = as_array(upstream).astype(np.float64)
            scale = float(abs(weights).max(initial=0.0))
            weights = weights / scale if 0 < scale < np.inf else NO_VALUES
            gradients = ctx.chains.gradients(weights)[1]
        else:
            scale = upstream.item()
        results: list[Tensor | None] = [None] * len(ctx.needs_input_grad)
        for k, (gradient, tensor) in enumerate(zip(gradients, tensors, strict=True), start=3):
            if ctx.needs_input_grad[k]:
                results[k] = (torch.from_numpy(gradient) * (scale * ctx.factor)).to(tensor)
                if torch.is_grad_enabled():  # under create_graph=True
                    results[k] = cast(Any, _Final).apply(results[k], upstream, *tensors)
        return tuple(results)


#: `Values`, as a function.
values_of: Callable[..., Tensor] = Values.apply


@untraced
def log_partition(
    start: Tensor,
    transitions: Tensor,
    emissions: Tensor,
    lengths: Any = None,
    end: Tensor | None = None,
) -> Tensor:
    """Compute the logarithm of the sum, over all paths, of the exponential of a path's score.

    With log-probabilities for scores, that is an HMM's log-likelihood. It can be differentiated
    once: the gradients are the expected counts. Any score may be -inf, for what is forbidden.

    Parameters
    ----------
    start : Tensor of shape (K,)
        The score of beginning in each state.
    transitions : Tensor of shape (K, K) or (B, T, K, K)
        The score of a move from the row's state to the column's. Matrix ``[b, t]`` governs the move
        into step t, and that of step 0 is not read.
    emissions : Tensor of shape (B, T, K)
        The score of each state at each step.
    lengths : Tensor or array-like of shape (B,), optional
        The steps of each sequence; by default T. What lies beyond them is never read.
    end : Tensor of shape (K,), optional
        The score of finishing in each state.

    Returns
    -------
    Tensor of shape (B,)
        It is 0 for an empty sequence, and -inf for one with no possible path. Neither has a
        gradient other than 0.
    """
    tensors = [x if x is None else torch.as_tensor(x) for x in (start, transitions, emissions, end)]
    lengths = as_array(lengths) if isinstance(lengths, Tensor) else lengths
    return values_of(Chains(potentials(tensors), lengths), 1.0, False, *tensors)
