"""What is measured. A job holds its sizes, and has a method for each library that can do it.

Libraries are imported inside those methods, because peers are optional and the tracker chooses
which copy of fasthmm a process gets.
"""
