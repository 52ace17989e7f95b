"""The recursions of a hidden Markov model.

They share these arguments, where a row holds K states padded to `width`:

table : (m, width), rows : (n,)
    Step t has the emission values ``table[rows[t]]``.
bounds : (n_sequences + 1,), order : (n_chosen,)
    Sequence s is the steps ``bounds[s]:bounds[s + 1]``. Only those in `order` are visited; they
    are not empty and come longest first.
lattice : (n, stride)
    One row for each step, with ``stride >= width``. With no rows, nothing is kept.
carry : (width,)
    The prediction for the step after the last, where one sequence goes on in a later call.
    It is empty where the sequences end.
work : (WORK_ROWS, width)
    Scratch space.
"""
