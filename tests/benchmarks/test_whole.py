import numpy as np
import pytest

from benchmarks.cells import select
from benchmarks.contenders import OURS, SCALING
from benchmarks.jobs import whole
from benchmarks.jobs.job import disagreement
from benchmarks.measure import measure

pytestmark = pytest.mark.filterwarnings("ignore")


def drawn(name, seed=0):
    program = whole.PROGRAMS[name]
    return program.draw(np.random.default_rng(seed), program.n_states, *program.sizes)


@pytest.mark.parametrize(
    ("name", "shapes"),
    [
        ("regimes", [(2500, 2)]),
        ("walk-forward", [(500, 1)] * 20),
        ("copy-number", [(500_000, 1)]),
        ("dna", [(10**6, 1)]),
        ("behaviour", [(20_000, 20)]),
        ("spikes", [(20_000, 80)]),
        ("classroom", [(200, 1)]),
        ("pitch", [(4000, 1)]),
    ],
)
def test_the_data_have_the_sizes_that_the_manual_gives(name, shapes):
    assert [X.shape for X, _ in drawn(name)] == shapes


def test_words_are_sixty_sequences_of_about_sixty_steps():
    ((X, lengths),) = drawn("word")
    assert X.shape == (lengths.sum(), 13)
    assert len(lengths) == 60
    assert 50 < lengths.mean() < 70


@pytest.mark.parametrize("name", ["classroom", "word", "pitch"])
def test_a_job_ends_at_hmmlearns_answer(name):
    (cell,) = select([f"whole/{name}"], seed=1)
    assert list(measure(cell._replace(turns=1), [SCALING])) == ["fasthmm", "hmmlearn scaling"]


def test_the_seed_decides_the_answer():
    calls = [select(["whole/classroom"], seed=seed)[0].job(OURS) for seed in (1, 1, 2)]
    first, again, other = (call.answer(call.run()) for call in calls)
    assert disagreement(again, first, 0) is None
    assert disagreement(other, first, 1e-3)


def test_a_wrong_path_is_caught():
    call = whole.job(whole.PROGRAMS["classroom"], 0, OURS)
    results = call.run()
    ((_, (_, path)),) = results
    path[7] = 1 - path[7]
    with pytest.raises(AssertionError, match="differs from hmmlearn's at 1 steps"):
        call.answer(results)


def test_starts_that_differ_are_counted():
    class OtherVariances:
        def estimator(self, *arguments, **options):
            return OURS.estimator(*arguments, min_covar=0.5, **options)

    assert whole.same_starts(4, 0, OURS).run() == 100
    assert whole.same_starts(4, 0, OtherVariances()).run() == 0
