"""The one rule of ownership: a file is replaced or deleted only if our own records say that we wrote it.

``ledger`` keeps those records, ``rule`` judges a file by them, and ``owner`` acts on the verdict. ``state`` changes
our own bookkeeping. No code outside this package replaces or deletes anything in an output directory.
"""
