"""Data as users hold it, checked and cut into sequences. It knows no model."""
