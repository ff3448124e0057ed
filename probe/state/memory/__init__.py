"""What each pool has had, kept in one SQLite file that all checks in a state directory share.

`records` is the data, `database` the file and `store` the reads and writes. The rest are pure functions:
`presence` and `proofs` bring the records up to date, and `losses` makes findings of them.
"""
