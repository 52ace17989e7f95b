"""Which of the hooks a subclass overrides."""

from collections.abc import Callable
from typing import Any

DENSITY_HOOKS = "_compute_log_likelihood", "_compute_likelihood"
SAMPLE_HOOK = "_generate_sample_from_state"
START_HOOKS = "_init", "_check_and_set_n_features"
STATISTICS_HOOKS = "_initialize_sufficient_statistics", "_accumulate_sufficient_statistics"
FIT_HOOKS = (
    *START_HOOKS,
    *DENSITY_HOOKS,
    *STATISTICS_HOOKS,
    "_do_mstep",
    "_check",
    "_get_n_fit_scalars_per_param",
)
#: What a variational E-step calls in place of `DENSITY_HOOKS`.
SUBNORM_HOOKS = "_compute_subnorm_log_likelihood", "_compute_subnorm_likelihood"
VARIATIONAL_HOOKS = *SUBNORM_HOOKS, "_estep_begin", "_compute_lower_bound"

# hmmlearn's private steps that have no counterpart here.
_NEVER_CALLED = {
    "_check_sum_1",
    "_compute_lower_bound",
    "_decode_map",
    "_decode_viterbi",
    "_do_estep",
    "_estep_begin",
    "_score",
}
_NEVER_CALLED |= {
    f"{step}_{mode}"
    for step in ("_fit", "_score", "_compute_posteriors", "_accumulate_sufficient_statistics")
    for mode in ("log", "scaling")
}
_NEVER_CALLED_IN = {
    "GaussianHMM": {
        "_needs_sufficient_statistics_for_mean",
        "_needs_sufficient_statistics_for_covars",
    },
    "GMMHMM": {
        "_compute_log_weighted_gaussian_densities",
        "_fix_priors_shape",
        "_init_covar_priors",
    },
}
_DEFAULTS: set[Callable[..., Any]] = set()


def hook(method: Callable[..., Any]) -> Any:
    """Mark the library's own version of a method that subclasses may override."""
    _DEFAULTS.add(method)
    return method


def overrides(estimator: Any, *names: str) -> bool:
    """Whether a subclass, or this instance, replaces any of these hooks."""
    cls, attributes = type(estimator), estimator.__dict__
    for name in names:  # noqa: SIM110 - a generator would cost more than the loop
        if getattr(cls, name) not in _DEFAULTS or name in attributes:
            return True
    return False


def refuse_uncalled(classes: tuple[type, ...]) -> None:
    """Refuse the first of `classes` if they, its bases in order, define a step that we skip."""
    own = [base.__name__ for base in classes if base.__module__ == "fasthmm.hmm"]
    skipped = _NEVER_CALLED.union(*(_NEVER_CALLED_IN.get(name, ()) for name in own))
    if any(base.__name__ == "VariationalBaseHMM" for base in classes):
        skipped -= {*VARIATIONAL_HOOKS}
    if uncalled := skipped & {name for base in classes for name in vars(base)}:
        raise TypeError(
            f"{classes[0].__name__} overrides {', '.join(sorted(uncalled))}, a private step of "
            "hmmlearn that fasthmm would never call; use the documented hooks, or "
            "keep hmmlearn's class under fasthmm.backend.accelerate()"
        )
