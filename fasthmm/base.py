"""The base class of the estimators, for emission models of your own."""

from fasthmm.estimator.files import Files
from fasthmm.estimator.queries import DECODER_ALGORITHMS
from fasthmm.training.monitor import ConvergenceMonitor

__all__ = ["DECODER_ALGORITHMS", "BaseHMM", "ConvergenceMonitor"]


class BaseHMM(Files):
    """A hidden Markov model whose emissions a subclass defines, through hmmlearn's hooks.

    To score and decode, override ``_compute_log_likelihood``. To fit, also override ``_init``,
    ``_initialize_sufficient_statistics``, ``_accumulate_sufficient_statistics`` and ``_do_mstep``,
    each calling the inherited one. To sample, override ``_generate_sample_from_state``.

    Parameters
    ----------
    n_components : int
        K, the number of states.
    startprob_prior : float or array-like of shape (K,)
    transmat_prior : float or array-like of shape (K, K)
        The parameters of Dirichlet priors; 1 is no prior.
    algorithm : {"viterbi", "map"}
        What `decode` and `predict` use.
    random_state : int, RandomState or Generator, optional
        The seed of initialisation and sampling.
    n_iter : int
        The most EM iterations.
    tol : float
        EM stops when an iteration gains less log-likelihood than this, times the largest sample
        weight if that is under 1.
    verbose : bool
        Show a progress bar, and a line for each iteration, on standard error.
    params, init_params : str
        The letters of the parameters that `fit` updates, and of those that it initialises: "s" for
        `startprob_`, "t" for `transmat_`, and the emission model's own.
    implementation : {"log", "scaling"}
        The form of the lattices that a subclass's hooks are shown. Results are the same.
    n_init : int
        How many starts `fit` tries. It keeps the one with the best log-likelihood.
    n_jobs : int, optional
        The most threads to use; by default every core. Results do not depend on it.

    Attributes
    ----------
    startprob_ : ndarray of shape (K,)
    transmat_ : ndarray or SciPy sparse matrix of shape (K, K)
    monitor_ : ConvergenceMonitor
    init_scores_ : ndarray of shape (n_init,)
        Each start's final log-likelihood, -inf where it failed. Set when `n_init` is above 1.
    n_features_in_ : int
    feature_names_in_ : ndarray of shape (n_features_in_,)
        The columns that `fit` saw. Their names are set only if it was given a data frame.
    """
