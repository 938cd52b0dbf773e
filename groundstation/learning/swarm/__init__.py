"""The swarm's dynamics, learned from positions and the operator's input. docs/learning.md gives the method.

A station imports only `live`, `guide`, `model`, `dynamics` and `episodes`, and none of these loads scikit-learn.
"""
