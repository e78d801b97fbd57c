"""What `hit` and `cost` add for a model with actions: the aim, the policy, and what is known about other choices."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import typer

import chainbound as cb
from chainbound.cli.common.figures import Rows
from chainbound.cli.common.files import check_output, require_one_model
from chainbound.cli.common.printouts import Printout
from chainbound.cli.common.starts import Starts
from chainbound.errors import InputError, listing

_MOST_EXPLAINED = 1_000_000  # steps times states, up to which a policy is drawn and compared with the nominal one

AimOption = Annotated[Literal["min", "max"] | None, typer.Option(help="With actions: what the controller seeks.")]
PolicyOption = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Save the robust policy: .csv, or .str for PRISM.")
]


class Control(NamedTuple):
    """The *robust* policy is the best one where the rows turn out worst for the controller."""

    aim: Literal["min", "max"] | None = None
    policy: Path | None = None

    def check(self, models: list[Path], files: Sequence[Path | None], scheduler: str | None) -> None:
        require_one_model(models, scheduler, {"--policy": self.policy})
        check_output("--policy", self.policy, files, (".csv", ".str", ".txt"))

    def require_fit(self, model: Any, for_chains: Mapping[str, object]) -> None:
        """`for_chains` has the options that take no model with actions."""
        if not isinstance(model, cb.MDP):
            if self.aim or self.policy:
                raise InputError("--aim and --policy need a model with actions. Give --aim, and leave out --under.")
            return
        if self.aim is None:
            raise InputError("The model has actions. Say what the controller seeks, with --aim min or --aim max.")
        for option in (option for option, value in for_chains.items() if value):
            raise InputError(f"{option} takes no model with actions. Save a policy, and give that with --under.")

    def added(self, printout: Printout, found: Sequence[cb.Bounds], what: str, starts: Starts) -> Printout:
        """With the robust action in each row, from the bounds for each limit. It also saves the last one's policy."""
        if self.aim is None:
            return printout
        if self.policy is not None:
            cb.write_policy(found[-1].policy(self._side), self.policy)
        notes = [*printout.notes, *self._notes(found[-1], what, starts.states)]
        about = printout.about | {"aim": self.aim}
        if starts.portfolio is not None:
            return printout._replace(notes=notes, about=about)
        firsts = [self._first_actions(bounds, starts.states) for bounds in found]
        actions = (action for by_limit in zip(*firsts, strict=True) for action in by_limit)
        rows = [[*row, action] for row, action in zip(printout.rows, actions, strict=True)]
        return Printout([*printout.columns, "action"], rows, notes, about)

    def figure(self, bounds: cb.Bounds, states: Any) -> Rows:
        if self.aim is None or not 0 < _decisions(bounds) <= _MOST_EXPLAINED:
            return {}
        return {"The robust policy": {"": partial(cb.plot_policy, bounds.policy(self._side), states=states)}}

    @property
    def _side(self) -> Literal["lower", "upper"]:
        return "lower" if self.aim == "max" else "upper"

    def _first_actions(self, bounds: cb.Bounds, states: list[int]) -> list[Any]:
        """None is taken where the question has ended."""
        limit, moving = bounds._objective.limit, bounds._objective.moving
        if limit == 0:
            return [""] * len(states)
        policy = bounds.policy(self._side, step=None if limit is None else 0)
        chosen = policy.numbers[states].tolist()
        return [
            policy.choices.action_of(choice) if moving[at] else "" for at, choice in zip(states, chosen, strict=True)
        ]

    def _notes(self, bounds: cb.Bounds, what: str, states: list[int]) -> Iterator[str]:
        model, limit = bounds.chain, bounds._objective.limit
        best, first = "least" if self.aim == "min" else "greatest", "" if limit is None else " first"
        yield f"Each value is the {best} that a policy can have. The{first} action is for the {what} in its worst case."
        if limit == 0:
            return
        names = {model.states[at] for at in states}
        if out := [f"{each.action} in {each.state}" for each in bounds.ruled_out() if each.state in names]:
            yield f"Surely not the best{first} action: {listing(out)}."
        if model.nominal not in (None, model.rows) and _decisions(bounds) <= _MOST_EXPLAINED:
            losses, worst = bounds.loss()[states], getattr(bounds, self._side)[states]
            at = int(losses.argmax())
            if losses[at] > 4 * bounds._tolerance * max(abs(worst[at]), bounds._objective.scale):
                where = model.states[states[at]]
                yield f"The policy for the estimate has a worse worst case: by up to {losses[at]:.3g}, from {where}."
            else:
                yield "The policy for the estimate has as good a worst case."


def _decisions(bounds: cb.Bounds) -> float:
    return len(bounds.lower) * (1 if bounds._objective.limit is None else bounds._objective.limit)
