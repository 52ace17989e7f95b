"""The parts of `fasthmm.base.BaseHMM`, one concern a file, each building on the one before.

`core` (parameters and hooks), `queries`, `sampling`, `initialisation`, `iteration`, `fitting` and
`files`.
"""
