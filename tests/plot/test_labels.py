import pytest
from matplotlib.figure import Figure

from fasthmm.plot.labels import distinct_labels, save_figure


def test_labels_are_cut_only_as_far_as_they_stay_distinct():
    assert distinct_labels(["abcdef", "abcdxy", "uvwxyz"], 4) == ["abcdef", "abcdxy", "uvw…"]


def test_missing_characters_give_one_warning(tmp_path):
    figure = Figure()
    figure.text(0, 0, "日本語", family="DejaVu Sans")
    with pytest.warns(UserWarning, match="font.family") as caught:
        save_figure(figure, tmp_path / "plot.png")
    assert len(caught) == 1
