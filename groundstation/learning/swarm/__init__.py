"""The swarm's dynamics, learned from positions and the operator's input. docs/learning.md gives the method.

A station imports `teacher`, `live`, `guide`, `model`, `dynamics` and `episodes`, so these must not load scikit-learn.
"""
