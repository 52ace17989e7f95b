"""Default arguments that can be told from an equal value passed by the user."""


class ScaledDefault(float):
    """A default prior that shrinks for data of a small scale. It survives cloning and pickling."""

    __slots__ = ()
