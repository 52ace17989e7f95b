"""Bring an estimator that version 0.1.0 stored up to date."""

from typing import Any


class ScaledDefault(float):
    """The number that a subclass's hooks read for ``"auto"``, and that version 0.1.0 stored."""

    __slots__ = ()


def upgrade(model: Any) -> None:
    """Change `model` in place."""
    attributes = vars(model)
    attributes.update({k: "auto" for k, v in attributes.items() if isinstance(v, ScaledDefault)})
    if "_estimated_zeros_" not in attributes and getattr(attributes.get("monitor_"), "iter", None):
        drawn = [letter for letter in model._letters if letter in model.init_params]
        attributes["_estimated_zeros_"] = {letter: model._zeros(letter) for letter in drawn}
