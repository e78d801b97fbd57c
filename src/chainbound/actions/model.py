"""The MDP: states in which a controller chooses among actions, each with its own set of rows."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NoReturn

import numpy as np
from scipy import sparse

from chainbound.actions import building
from chainbound.actions.arrays import Layout, from_arrays
from chainbound.actions.choices import Choices
from chainbound.actions.policy import Policy
from chainbound.arguments.matrices import Matrix
from chainbound.chain.base import Model
from chainbound.chain.model import Chain, Labels, Names
from chainbound.chain.rewards import Rewards
from chainbound.display import Named, Table
from chainbound.errors import InputError
from chainbound.numerics.arrays import Floats, Ints
from chainbound.rows.kinds.neighbourhood import Uncertainty
from chainbound.rows.kinds.registry import KINDS
from chainbound.rows.sets import RowSets
from chainbound.states.space import Selection, StateSpace


@dataclass(frozen=True, eq=False, repr=False)
class MDP(Model):
    """A Markov decision process in which the next-step distribution of each action is known only to lie in a set.

    Build one with `from_chains`, `from_arrays`, `from_counts` or `chainbound.read_mdp`. Its `rows` and `nominal` are
    those of the nodes that the solver reads, and `choice_rows` has one for each choice.
    """

    choices: Choices = field(kw_only=True)

    @classmethod
    def of(
        cls, space: StateSpace, choices: Choices, sets: RowSets, nominal: RowSets | None, description: str, **more: Any
    ) -> MDP:
        """From checked sets with a row for each choice."""
        rows = choices.unfolded(sets)
        unfolded = rows if nominal is sets else nominal and choices.unfolded(nominal)
        return cls(space, rows, unfolded, description, choices=choices, **more)

    @classmethod
    def from_chains(
        cls, chains: Mapping[Hashable, Chain], *, available: Mapping[Hashable, Selection] | None = None
    ) -> MDP:
        """The model in which each action takes a step of its own chain.

        `available` gives the states that offer an action, for each action that some states lack.
        """
        return building.from_chains(cls, chains, available)

    @classmethod
    def from_arrays(
        cls,
        transitions: Any,
        rewards: Any = None,
        *,
        layout: Layout,
        upper: Any = None,
        states: Names = None,
        actions: Names = None,
        pairs: tuple[Any, Any] | None = None,
        labels: Labels = None,
    ) -> MDP:
        """The model in arrays of this `layout`. With `upper`, `transitions` holds the lower bounds.

        - "action-state-next" is pymdptoolbox's, and takes a list of sparse matrices too.
        - "state-action-next" is QuantEcon's product form, where a reward of -inf marks a missing action.
        - "pairs" has a row for each choice, and `pairs` holds the numbers of their states and of their actions.
        - "gymnasium" takes `env.unwrapped.P`, and adds a state "terminated".

        `rewards` has an amount for each state, for each state and action, or for each entry of `transitions`. They
        become the reward structure "reward".
        """
        return from_arrays(cls, transitions, rewards, layout, upper, states, actions, pairs, labels)

    @classmethod
    def from_counts(
        cls,
        counts: Mapping[Hashable, Matrix],
        states: Names = None,
        confidence: float = 0.95,
        absorbing: Selection = (),
        unseen: Literal["possible", "impossible"] = "possible",
        *,
        available: Mapping[Hashable, Selection] | None = None,
        allowed: Matrix = None,
        dirichlet: float | None = None,
        labels: Labels = None,
    ) -> MDP:
        """As `Chain.from_counts`, from a matrix of counts for each action. The confidence is for all actions at once.

        An action is offered where it was counted, unless `available` says where. Without counts it may go anywhere.
        """
        options = {"unseen": unseen, "allowed": allowed, "dirichlet": dirichlet, "labels": labels}
        return building.from_counts(cls, counts, states, confidence, absorbing, available, options)

    def with_uncertainty(self, uncertainty: Uncertainty) -> MDP:
        """This precise model, with every action's row widened. A size by state holds for all of its actions."""
        description = self._widened_description(uncertainty, self.rows.has_one_member_each)
        sizes = uncertainty.sizes(self.space)[self.choices.owners]
        sets = RowSets.around(self.choice_rows.base, type(uncertainty), sizes)
        return replace(self, rows=self.choices.unfolded(sets), description=description)

    def under(self, policy: Any) -> Chain:
        """The chain that follows a policy. One that changes with the step gives a schedule, and keeps its last choices.

        The policy may also be a dict from states to actions, a name or a position for each state, or one action.
        """
        *first, (last, _) = Policy.of(policy, self.space, self.choices).runs()
        if not first:
            return self._chain_of(last)
        periods = [(self._chain_of(chosen), length) for chosen, length in first]
        return replace(Chain.from_schedule([*periods, (self._chain_of(last), None)]), space=self.space)

    @property
    def actions(self) -> Sequence[str]:
        """The different names of its actions."""
        return [name for name in self.choices.actions if name]

    @cached_property
    def choice_rows(self) -> RowSets:
        return self.folded(self.rows)

    def folded(self, sets: RowSets) -> RowSets:
        """`rows` or `nominal`, with a row for each choice."""
        return sets.taken(self.choices.nodes, owners=np.empty(0, np.int32), depth=0)

    @property
    def lower(self) -> sparse.csr_array:
        """Choices x states: the lower bound of each transition probability, in a model of intervals."""
        return self._matrix(self.choice_rows.base.lower)

    @property
    def upper(self) -> sparse.csr_array:
        """The same for the upper bounds."""
        return self._matrix(self.choice_rows.base.upper)

    @property
    def estimate(self) -> sparse.csr_array | None:
        """Choices x states: the nominal probabilities. The row of an unobserved choice is empty."""
        if self.nominal is None:
            return None
        rows = self.folded(self.nominal).base
        kept = ~np.isin(sources := rows.sources(), self.unobserved_choices)
        return sparse.csr_array((rows.upper[kept], (sources[kept], rows.indices[kept])), (rows.n_nodes, rows.n_states))

    @property
    def unobserved_choices(self) -> list[int]:
        """The numbers of those in `unobserved`."""
        names = set(self.unobserved)
        return [at for at, name in enumerate(self.choices if names else ()) if name in names]

    def require_no_actions(self) -> NoReturn:
        raise InputError(
            "This takes a chain, and the model has actions. Name a policy with --under (model.under in Python)."
        )

    require_separate_rows = require_rows_in_steps = require_no_actions

    def _chain_of(self, chosen: Ints) -> Chain:
        def own(sets: RowSets) -> RowSets:
            no_helpers = {"owners": np.empty(0, np.int32), "loops": np.empty(0, np.uint32), "depth": 0}
            return sets.taken(self.choices.nodes[chosen], **no_helpers)

        rows, unobserved = own(self.rows), np.flatnonzero(np.isin(chosen, self.unobserved_choices))
        return Chain(
            space=self.space,
            rows=rows,
            nominal=rows if self.nominal is self.rows else self.nominal and own(self.nominal),
            description=f"{self.description}; under a policy",
            unobserved=tuple(Named(self.states, unobserved)),
            notes=self.notes,
            rewards={
                name: rewards_under(each, self.choices, chosen).on_states() for name, each in self.rewards.items()
            },
            counts=None if self.counts is None else self.counts[chosen],
            step=self.step,
        )

    def _matrix(self, values: Floats) -> sparse.csr_array:
        if self.rows.kinds.any():
            raise InputError(f"The rows are not all intervals ({self.description}). Take the chain under a policy.")
        rows = self.choice_rows.base
        arrays = values.copy(), rows.indices.astype(np.int32), rows.indptr.astype(np.int32)
        return sparse.csr_array(arrays, shape=(len(self.choices), len(self.states)))

    def _table(self, brief: bool) -> Table:
        """The edges or, unless all rows are intervals, each choice's kind of set."""
        title = f"Model of {len(self.states):,} states and {len(self.choices):,} choices: {self.description}"
        sets, choices = self.choice_rows, self.choices
        rows, edges = sets.base, sets.base.upper > 0
        shown = np.arange(len(choices)) if sets.kinds.any() else rows.sources()[edges]
        columns = {
            "from": Named(self.states, choices.owners[shown]),
            "action": Named(choices.actions, choices.codes[shown]),
        }
        if sets.kinds.any():
            return Table(title, columns | {"set": Named([kind.name for kind in KINDS], sets.kinds), "size": sets.sizes})
        lower, upper = rows.lower[edges], rows.upper[edges]
        ends = {"probability": upper} if sets.is_precise() else {"lower": lower, "upper": upper}
        return Table(title, columns | {"to": Named(self.states, rows.indices[edges])} | ends)


def rewards_under(rewards: Rewards, choices: Choices, chosen: Ints) -> Rewards:
    """For the chain that makes these choices. Each state keeps the amount of its one choice."""
    sources = choices.owners[rewards.transitions[:, 0]]
    kept = chosen[sources] == rewards.transitions[:, 0]
    return Rewards(
        rewards.states,
        np.c_[sources, rewards.transitions[:, 1]][kept],
        rewards.amounts[kept],
        rewards.choices[chosen[: len(rewards.choices)]],
    )
