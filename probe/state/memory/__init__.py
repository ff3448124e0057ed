"""The pool memory: each pool's nodes, failures and history, in one SQLite file that all checks share.

`records` is the data, `database` the file and `store` the reads and writes. The rest are pure functions:
`presence` and `proofs` bring the records up to date, and `losses` makes findings of them.
"""
