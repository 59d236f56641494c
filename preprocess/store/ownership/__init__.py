"""The one rule of ownership: a file is replaced or deleted only if our own records say that we wrote it.

``ledger`` keeps those records, ``rule`` judges a file by them, and ``owner`` acts on the verdict. ``state`` changes
our own bookkeeping. An export is judged by the same rule, from records of its own: ``places`` acts on it, and
``inputs`` knows what it must spare. No code outside this package replaces or deletes anything in either.
"""
