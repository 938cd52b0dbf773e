"""Mixed policies: the cheapest lottery over candidate actions whose expected constraints hold.

minimise C·p    subject to    Dᵀp ≤ 0,    p ≥ 0,    Σp = 1
"""

import daqp
import numpy as np

from onboard.vectors import Array

MAX_PRICE = 1e5  # of a constraint in units of cost, both scaled to 1; it bounds the dual of an infeasible problem
TOLERANCE = 1e-5  # share of a constraint's largest size


def mix(costs: Array, constraints: Array) -> tuple[Array, bool]:
    """Probabilities for n costs and (n, k) constraints, and whether they are feasible. If not, they violate least."""
    count, kinds = constraints.shape
    costs = (costs - costs.min()) / (np.ptp(costs) or 1.0)
    constraints = constraints / np.maximum(np.abs(constraints).max(0), 1e-300)
    # The dual has only k + 1 unknowns: maximise t subject to t ≤ C + Dμ and μ ≥ 0. Its multipliers are p.
    rows, gain = np.column_stack([-constraints, np.ones(count)]), np.append(np.zeros(kinds), -1.0)
    upper, lower = np.append(np.full(kinds, MAX_PRICE), costs), np.append(np.zeros(kinds), np.full(count, -np.inf))
    *_, status, solution = daqp.solve(None, gain, rows, upper, lower)
    if status < 1:
        raise ArithmeticError(f"daqp status {status}")
    shares = np.maximum(solution["lam"][kinds:], 0.0)
    shares /= shares.sum()
    return shares, bool((shares @ constraints <= TOLERANCE).all())
