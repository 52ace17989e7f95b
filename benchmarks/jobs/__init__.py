"""What is measured. A job is a function that takes its sizes and a contender, and returns a `Call`.

Jobs use fasthmm's documented names alone, since `compare` runs them on older revisions. They import
libraries when called, because peers are optional and the tracker chooses a process's fasthmm.
"""
