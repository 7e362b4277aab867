"""Self-concordant barriers R of action sets, and the iterate x with ∇R(x) = w.

A barrier works in coordinates of its own, in which w lives too. It has:

- `theta`; `dim`, the set's affine dimension; and `exact`, false if x comes from Newton steps.
- `start()`, the iterate at w = 0, and `push(iterate, change, steps)`, that at w + change.
- `point(iterate)`, which is x in the set's coordinates.
- `probe(iterate, u)`: for ∇²R = CCᵀ, the offset C⁻ᵀu in the set's coordinates, and Cu in its own.
- `pull(loss)`, a loss vector in its own coordinates.
- Perhaps `eigenvector(iterate, i)`: the u whose offset is the Dikin ellipsoid's i-th axis.
"""
