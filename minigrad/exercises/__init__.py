"""Seven exercises, from the chain rule to BatchNorm in Cython, and their marking.

`handout` writes the files of starters/. `marking` marks one: `compiling` builds it if it is Cython,
and `marker` runs it in a process of its own, against the parts in `basics` and `batch_norm`.
`timing` and `training` then show what the student's BN can do.
"""
