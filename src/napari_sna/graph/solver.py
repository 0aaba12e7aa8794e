"""Reductions of a multicut problem to the finite costs that the engine solves."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from napari_sna import _core
from napari_sna._utils.progress import Progress, scale_progress
from napari_sna.graph.problem import Problem

type Labels = NDArray[np.uint32]

# The solver's single-precision costs span a ratio of 2**186. That is enough for a constraint, which
# exceeds any sum of costs, above costs of this ratio. A larger ratio is solved in tiers.
_CONSTRAINT_COST, _MAX_COST_RATIO = 2.0**40, 2.0**140
_TIER_RATIO = 2.0**100  # Lower, so that the solver also sees the costs just below a tier.
_MAX_NAMED_EDGES = 8


@dataclass(frozen=True)
class Solver:
    """Each method returns the labels of the nodes, and most also the finite cost of the cut."""

    thorough: bool
    seed: int
    threads: int
    describe_edge: Callable[[int], str]

    def solve(self, problem: Problem, progress: Progress | None) -> tuple[Labels, float]:
        is_finite = np.isfinite(problem.costs)
        if is_finite.all():
            return self._solve_tiers(problem, progress)
        # A lifted must-link needs a path, which is imposed only if the solver finds none.
        is_must_link = problem.costs == np.inf
        attempt_count = 2 if is_must_link[problem.first_lifted :].any() else 1
        for attempt in range(attempt_count):
            stage = scale_progress(progress, attempt / attempt_count, (attempt + 1) / attempt_count)
            labels = self._solve_constrained(problem, stage, connect_lifted=attempt > 0)
            is_cut = _is_cut(problem, labels)
            if not (is_cut & is_must_link).any():
                break
        return labels, _sum_costs(problem, is_cut & is_finite)

    def _solve_constrained(
        self, problem: Problem, progress: Progress | None, *, connect_lifted: bool
    ) -> Labels:
        """Contract the must-link groups, and give other constraints more than all finite costs."""
        groups, conflict = _core.group_must_links(
            problem.endpoints,
            problem.costs,
            n_nodes=problem.node_count,
            first_lifted=problem.first_lifted,
            connect_lifted=connect_lifted,
            progress=scale_progress(progress, 0, 0),
        )
        if conflict:
            raise ValueError(self._describe_conflict(problem, conflict))
        with np.errstate(over="ignore"):
            total = np.abs(problem.costs).sum(where=np.isfinite(problem.costs))
            limit = min(2 * total or 1.0, np.finfo(np.float64).max)
        contracted = replace(
            problem,
            endpoints=groups[problem.endpoints],
            costs=problem.costs.clip(-limit, limit),
            node_count=int(groups.max()) + 1,
        )
        labels, _ = self._solve_tiers(contracted, progress)
        is_violated = (problem.costs == -np.inf) & ~_is_cut(contracted, labels)
        if is_violated.any():  # Rare: the solver moves no node whose removal disconnects a region.
            labels = self._isolate_nodes(contracted, labels, contracted.endpoints[is_violated, 0])
        return labels[groups]

    def _isolate_nodes(self, problem: Problem, labels: Labels, nodes: Labels) -> Labels:
        """Return the connected components of the regions after `nodes` leave them."""
        is_cut = _is_cut(problem, labels) | np.isin(problem.endpoints, nodes).any(axis=1)
        is_cut[problem.first_lifted :] = True
        endpoints = problem.endpoints[~is_cut]
        uncut = Problem(endpoints, np.ones(len(endpoints)), problem.node_count)
        return self._run_engine(uncut, None)[0]

    def _describe_conflict(self, problem: Problem, conflict: list[int]) -> str:
        first, *others = map(self.describe_edge, conflict[: _MAX_NAMED_EDGES + 1])
        if problem.costs[conflict[0]] > 0:
            return (
                f"{first} has cost +inf, but no path of edges was found that joins its endpoints "
                "and satisfies the costs of -inf"
            )
        if not others:
            return f"{first} has cost -inf, but a node cannot be separated from itself"
        omitted_count = len(conflict) - 1 - len(others)
        return (
            f"the constraints are contradictory: {first} has cost -inf, but its endpoints are "
            f"joined with cost +inf by {', '.join(others)}"
            + (f" and {omitted_count} more" if omitted_count else "")
        )

    def _solve_tiers(self, problem: Problem, progress: Progress | None) -> tuple[Labels, float]:
        """Solve for each tier of costs, from the largest, with the cuts of earlier tiers fixed."""
        costs, limits = problem.costs, _find_tier_limits(problem.costs)
        stages = [(i / len(limits), (i + 1) / len(limits)) for i in range(len(limits))]
        labels, energy = self._run_engine(problem, scale_progress(progress, *stages[0]))
        for limit, stage in zip(limits[1:], stages[1:], strict=True):
            constraints = np.where(_is_cut(problem, labels), -_CONSTRAINT_COST, _CONSTRAINT_COST)
            tier_costs = np.divide(costs, limit, out=constraints, where=np.abs(costs) <= limit)
            tier = replace(problem, costs=tier_costs)
            labels, _ = self._run_engine(tier, scale_progress(progress, *stage))
            energy = _sum_costs(problem, _is_cut(problem, labels))
        return labels, energy

    def _run_engine(self, problem: Problem, progress: Progress | None) -> tuple[Labels, float]:
        return _core.solve_multicut(
            problem.endpoints,
            problem.costs,
            n_nodes=problem.node_count,
            first_lifted=problem.first_lifted,
            thorough=self.thorough,
            seed=self.seed,
            threads=self.threads,
            progress=progress,
        )


def _is_cut(problem: Problem, labels: Labels) -> NDArray[np.bool_]:
    first, second = labels[problem.endpoints.T]
    return np.asarray(first != second)


def _sum_costs(problem: Problem, is_included: NDArray[np.bool_]) -> float:
    with np.errstate(over="ignore", invalid="ignore"):
        return float(problem.costs.sum(where=is_included))


def _find_tier_limits(costs: NDArray[np.float64]) -> list[float]:
    """Return the largest magnitude in each tier. All but extreme costs form a single tier."""
    magnitudes = np.abs(costs)
    limits: list[float] = [magnitudes.max(initial=0)]
    smallest = magnitudes.min(initial=np.inf)
    if smallest == 0:
        smallest = magnitudes.min(initial=np.inf, where=magnitudes > 0)
    while smallest < limits[-1] / _MAX_COST_RATIO:
        limits.append(magnitudes.max(initial=0, where=magnitudes < limits[-1] / _TIER_RATIO))
    return limits
