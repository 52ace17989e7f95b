"""Jobs whose outcome is known in advance."""

from benchmarks.jobs.job import Call, NoDataError


def attribute(name, who):
    """Measure as much as an attribute of the package says."""
    import fasthmm

    value = getattr(fasthmm, name)
    return Call(lambda: value, lambda _: {"value": value}, figure=float)


def without_data(who):
    raise NoDataError("no treebank")
