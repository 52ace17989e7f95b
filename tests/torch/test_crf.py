"""The log-partition function against autograd's own check, and the CRF against pytorch-crf."""

import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
import torchcrf
from torch.testing import assert_close

import fasthmm
from fasthmm.torch import CRF, log_partition

pytestmark = pytest.mark.filterwarnings("ignore:where received a uint8")
LENGTHS = torch.tensor([4, 1, 6, 3, 6])


def scores(*shape):
    return torch.randn(shape, dtype=torch.float64, requires_grad=True)


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(0)
    # On so little data, PyTorch's threads would only wait for each other.
    n_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield
    torch.set_num_threads(n_threads)


@pytest.mark.parametrize("by_step", [False, True])
@pytest.mark.parametrize("forbidden", [0.0, -1000.0, -np.inf])
def test_gradcheck(by_step, forbidden):
    transitions, bar = scores(3, 4, 3, 3) if by_step else scores(3, 3), torch.zeros(3, 3)
    bar[0, 1] = bar[2, 2] = forbidden

    def partition(start, transitions, emissions, end):
        return log_partition(start + bar[0], transitions + bar, emissions, [4, 0, 2], end + bar[2])

    assert torch.autograd.gradcheck(partition, (scores(3), transitions, scores(3, 4, 3), scores(3)))


def test_log_probabilities_give_the_log_likelihood():
    start, moves, logs = scores(3).log_softmax(0), scores(3, 3).log_softmax(1), scores(2, 5, 3)
    arrays = (x.detach().numpy() for x in (start.exp(), moves.exp(), logs))
    expected = torch.from_numpy(fasthmm.log_likelihood(*arrays))
    assert_close(log_partition(start, moves, logs), expected)


def test_an_impossible_sequence_has_no_gradient():
    emissions = torch.zeros(2, 2, 3)
    emissions[1, 1] = -np.inf
    found = log_partition(torch.zeros(3), torch.zeros(3, 3), emissions.requires_grad_())
    found.backward(torch.tensor([-3e30, 1.0]))
    assert_close(found, torch.tensor([np.log(9), -np.inf], dtype=torch.float32))
    assert_close(emissions.grad[:, 0, 0], torch.tensor([-1e30, 0.0]))


def test_scores_that_change_before_the_backward_pass_are_noticed():
    emissions = scores(2, 3, 3) * 1
    found = log_partition(scores(3), scores(3, 3), emissions).sum()
    emissions += 1
    with pytest.raises(RuntimeError, match="inplace"):
        found.backward()


def pair(n_tags, batch_first, dtype):
    theirs = torchcrf.CRF(n_tags, batch_first).to(dtype)
    for parameter in theirs.parameters():
        torch.nn.init.normal_(parameter)
    ours = CRF(n_tags, batch_first).to(dtype)
    ours.load_state_dict(theirs.state_dict())
    batch = torch.randn(5, 6, n_tags, dtype=dtype), torch.randint(n_tags, (5, 6))
    batch += (torch.arange(6) < LENGTHS[:, None],)
    return ours, theirs, [x if batch_first else x.transpose(0, 1).contiguous() for x in batch]


@pytest.mark.parametrize("reduction", ["none", "sum", "mean", "token_mean"])
@pytest.mark.parametrize(("batch_first", "dtype"), [(False, torch.float32), (True, torch.float64)])
@pytest.mark.parametrize("masked", [False, True])
def test_loss_and_gradients_equal_pytorch_crf(reduction, batch_first, dtype, masked):
    *layers, (emissions, tags, mask) = pair(4, batch_first, dtype)
    weights, results = torch.randn((5,) if reduction == "none" else (), dtype=dtype), []
    for layer in layers:
        found = layer(emissions.requires_grad_(), tags, mask if masked else None, reduction)
        gradients = torch.autograd.grad(found, [emissions, *layer.parameters()], weights)
        with torch.no_grad():
            again = layer(emissions, tags, mask if masked else None, reduction)
        results.append((found, again, *gradients))
    assert_close(*results)


@pytest.mark.parametrize("n_tags", [4, 29])
@pytest.mark.parametrize("ties", [False, True])
def test_paths_equal_pytorch_crf(n_tags, ties):
    ours, theirs, (emissions, _, mask) = pair(n_tags, False, torch.float32)
    for tensor in (emissions, *ours.parameters(), *theirs.parameters()) if ties else ():
        tensor.data.round_()
    assert ours.decode(emissions, mask) == theirs.decode(emissions, mask)
    assert ours.decode(emissions) == theirs.decode(emissions)


def test_a_seed_gives_the_parameters_of_pytorch_crf():
    ours = CRF(3)
    torch.manual_seed(0)
    theirs = torchcrf.CRF(3)
    assert_close(ours.state_dict(), theirs.state_dict())
    assert repr(ours) == repr(theirs)


def test_padding_is_never_read():
    ours, _, (emissions, tags, mask) = pair(4, True, torch.bfloat16)
    expected = ours(emissions, tags, mask), ours.decode(emissions, mask)
    emissions[~mask], tags[~mask] = np.nan, -100
    found = ours(emissions.requires_grad_(), tags, mask.to(torch.uint8))
    found.backward()
    assert (found, ours.decode(emissions, mask)) == expected
    assert found.dtype == emissions.grad.dtype == torch.bfloat16
    assert not emissions.grad[~mask].any()


@pytest.mark.parametrize(
    ("name", "place", "value", "message"),
    [
        ("emissions", (2, 3, 1), np.nan, r"emissions\[2, 3, 1\] is nan"),
        ("tags", (5, 2), 4, r"tags\[5, 2\] is 4; the tags run from 0 to 3"),
        ("mask", (0, 1), False, r"mask\[0, 1\] is False; .* first timestep"),
        ("mask", (1, 4), False, r"mask\[1, 4\] is False; .* no gaps"),
        ("transitions", (1, 2), np.inf, r"^transitions\[1, 2\] is inf"),
        ("start_transitions", 3, np.nan, r"start_transitions\[3\] is nan"),
        ("end_transitions", 0, np.inf, r"end_transitions\[0\] is inf"),
    ],
)
def test_bad_input_names_the_argument_and_the_place(name, place, value, message):
    ours, _, batch = pair(4, False, torch.float32)
    arguments = dict(zip(("emissions", "tags", "mask"), batch, strict=True))
    (arguments | ours.state_dict())[name][place] = value
    with pytest.raises(ValueError, match=message):
        ours(**arguments)


def test_the_example_learns_to_tag():
    names = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "neural_tagger.py"))
    assert names["accuracy"] > 0.75


def test_torch_is_imported_only_with_its_adapter():
    program = "import sys; from fasthmm import *; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0


def test_a_second_derivative_raises_and_a_first_keeps_its_own_tags():
    crf, scores = CRF(3, batch_first=True), torch.randn(2, 4, 3, requires_grad=True)
    weights, tags = torch.eye(3, requires_grad=True), torch.ones(2, 4, dtype=torch.long)
    [first] = torch.autograd.grad(crf(scores @ weights, tags), scores, create_graph=True)
    with pytest.raises(RuntimeError, match="only once"):
        torch.autograd.grad((first**2).sum(), weights)
    each = crf(scores, tags, reduction="none")
    tags.fill_(-100)
    assert torch.allclose(torch.autograd.grad(each.sum(), scores)[0], first, atol=1e-6)


@pytest.mark.filterwarnings("ignore")
def test_a_trace_is_refused():
    with pytest.raises(RuntimeError, match="cannot be traced"):
        torch.jit.trace(CRF(3), (torch.randn(2, 4, 3), torch.zeros(2, 4, dtype=torch.long)))
