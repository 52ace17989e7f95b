import pytest
from matplotlib.figure import Figure

from fasthmm.plot import tagging as plots
from fasthmm.tagging import Tagger, evaluate, sweep

ODD = [[("[/b]", "PRP$"), (r"$\x{$", r"$\y{$"), ("a", "X")]]


@pytest.fixture
def tagger():
    return Tagger.train(ODD, "add-alpha", alpha=0.1)


def test_the_confusion_matrix_holds_the_counts(tagger):
    result = evaluate(tagger, [*ODD, *ODD, [("[/b]", "X")]])
    ax = plots.confusion_matrix(result, Figure().add_subplot())
    ax.figure.draw_without_rendering()
    assert [label.get_text() for label in ax.get_yticklabels()] == ["X", "PRP$", r"$\y{$"]
    cells = {text.get_position(): text.get_text() for text in ax.texts}
    assert cells == {(0, 0): "2", (1, 0): "1", (1, 1): "2", (2, 2): "2"}


def test_the_trellis_keeps_words_as_text(tagger, tmp_path):
    words = [word for word, _ in ODD[0]]
    ax = plots.trellis(tagger.explain(words), Figure().add_subplot())
    assert [label.get_text() for label in ax.get_xticklabels()] == words
    assert len(ax.texts) == 9
    plots.save(plots.trellis, tagger.explain(words), tmp_path / "plot.svg")
    assert b"<svg" in (tmp_path / "plot.svg").read_bytes()
    with pytest.raises(ValueError, match="limit is 100"):
        plots.trellis(tagger.explain(words * 40))


def test_the_sweep_is_drawn_in_order(tagger):
    ax = plots.smoothing_sweep(sweep(tagger, ODD, "alpha", [1, 0.1]), Figure().add_subplot())
    assert ax.lines[0].get_xydata().tolist() == [[0.1, 1], [1, 1]]
