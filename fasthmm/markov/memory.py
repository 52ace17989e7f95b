"""The limit on the memory of one computation."""

LIMIT = 4 * 2**30


def require_floats(count: int, job: str) -> None:
    """Refuse a job that needs `count` float64 values, if that is over the limit."""
    if 8 * count > LIMIT:
        raise ValueError(
            f"{job} would need {8 * count / 2**30:,.1f} GiB; the limit is {LIMIT / 2**30:g} GiB"
        )
