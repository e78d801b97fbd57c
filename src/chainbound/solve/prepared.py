"""The way into the solver: one objective, prepared once, and solved for either sense and for many sets of rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from chainbound.chain.family import Family
from chainbound.chain.rewards import Rewards
from chainbound.chain.schedules import Schedule
from chainbound.numerics.arrays import Floats
from chainbound.numerics.rounding import Enclosure
from chainbound.rows.sets import RowSets
from chainbound.rows.table import GREATEST, LEAST
from chainbound.runtime.workers import run_each
from chainbound.solve.continuous.limits import at_times
from chainbound.solve.fixpoint.certify import Workspace
from chainbound.solve.games.ends import Controlled
from chainbound.solve.games.oracles import controlled_with_oracles
from chainbound.solve.horizon.limits import within_steps
from chainbound.solve.longrun.ends import long_run
from chainbound.solve.objective import End, Objective, Quantity
from chainbound.solve.reductions.costs import total_cost
from chainbound.solve.reductions.growth import risk_sensitive_time
from chainbound.solve.reductions.hitting import Hitting
from chainbound.solve.schedules import Scheduled
lazy from chainbound.solve.shared.ends import over_family


class Prepared:
    """It keeps what the graph alone decides, such as the components and the plan of an elimination, for later rows."""

    def __init__(self, objective: Objective, tolerance: float) -> None:
        if objective.quantity is Quantity.TIME and objective.own_rates is not None:  # steps then differ in length
            objective = replace(objective, quantity=Quantity.COST, rewards=Rewards(np.ones((len(objective.moving), 2))))
        self.objective, self._workspace = objective, Workspace(tolerance)

    def both_ends(self, sets: RowSets, starts: Sequence[End] | None = None) -> list[End]:
        """The least and the greatest values. `starts` are those for similar rows."""
        solve = self._solver(sets)

        def end(sense: int) -> End:
            return solve(sense, starts[int(sense > 0)].start if starts else None)

        if (sets.has_one_member_each if self.objective.aim else sets.is_precise()) and self.objective.is_precise:
            return [end(self.objective.aim or LEAST)] * 2
        # A user's optimiser need not be safe on threads.
        return run_each(end, [LEAST, GREATEST], size=0 if sets.oracles else sets.n_entries())

    def one_end(self, sets: RowSets, sense: int, start: End | None = None) -> End:
        return self._solver(sets)(sense, None if start is None else start.start)

    def _solver(self, sets: RowSets) -> Callable[[int, Floats | None], End]:
        """Choose the method, and do the work that both senses share."""
        objective, workspace = self.objective, self._workspace
        if isinstance(sets, Family):
            ends = over_family(sets, objective, workspace.tolerance, self._both_parts)
            return lambda sense, _: ends[int(sense > 0)]
        if isinstance(sets, Schedule):
            return Scheduled(sets, objective, workspace.tolerance, self._part).end
        if objective.quantity is Quantity.LONG_RUN:
            return partial(long_run, sets, objective, workspace.tolerance)
        has_costs = objective.quantity is Quantity.COST or bool(objective.risk)
        sets = sets.without_oracles() if has_costs else sets
        if objective.limit is not None:
            return partial(self._within_limit, sets)
        if objective.aim and sets.oracles:
            return partial(controlled_with_oracles, sets, objective, workspace.tolerance)
        if objective.aim:
            return Controlled(sets, objective, workspace.tolerance).end
        if has_costs:
            return partial(risk_sensitive_time if objective.risk else total_cost, sets.table, objective, workspace)
        return Hitting(sets, objective, workspace).solve

    def _part(self, sets: RowSets, objective: Objective, sense: int) -> End:
        """Another objective, on the way to this one."""
        return Prepared(objective, self._workspace.tolerance / 4).one_end(sets, sense)

    def _both_parts(self, sets: RowSets, objective: Objective) -> list[End]:
        return Prepared(objective, self._workspace.tolerance / 4).both_ends(sets)

    def first_hits(self, schedule: Schedule, start: float, end: float, sense: int) -> Enclosure:
        """For a probability under a schedule: that of a first hit after one limit and by another."""
        return Scheduled(schedule, self.objective, self._workspace.tolerance, self._part).first_hits(start, end, sense)

    def _within_limit(self, sets: RowSets, sense: int, _: Floats | None) -> End:
        objective, tolerance = self.objective, self._workspace.tolerance

        if objective.rate is not None:
            low, high = at_times(sets.table, objective, sense, np.array([objective.limit]), tolerance)
            return End(enclosure=Enclosure(low[0], high[0]))

        def without_limit() -> Floats:
            return self._part(sets, replace(objective, limit=None), sense).enclosure.high

        ceiling = without_limit if objective.quantity is Quantity.PROBABILITY else None
        return within_steps(sets, objective, sense, tolerance, ceiling)
