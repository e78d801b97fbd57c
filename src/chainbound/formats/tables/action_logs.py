"""From histories with an action on each record to a model. Each action's steps are counted as a chain's are."""

from dataclasses import replace

import numpy as np

from chainbound.actions.building import from_learner
from chainbound.actions.model import MDP
from chainbound.chain.histories import UNKNOWN_ACTION, Histories
from chainbound.chain.model import Chain
from chainbound.errors import InputError, listing
from chainbound.formats.options import Options, flag
from chainbound.formats.tables.learning import Records, counter_of, declared


def mdp_of(histories: Histories, records: Records, options: Options) -> MDP:
    counter, names, actions = counter_of(histories, records, options, {}), histories.names, histories.action_names
    ended, account = counter.histories, counter.account(None)
    assert ended.actions is not None
    assert ended.lines is not None
    if len(hidden := ended.passed_over()):
        raise InputError(
            f"Line {ended.lines[hidden].min()}: another row of this id follows within the same step, so no snapshot "
            f"sees this one's state and action ({len(hidden):,} such rows). Give a shorter {flag('step')}, or row if "
            "each row is one decision; or keep one row a step."
        )
    taken = np.unique(ended.actions[np.append(ended.moves(None).origins, ended.staying)]).tolist()
    if not taken:
        raise InputError(
            f"No id is seen at two steps in a row, with an action at the first. Check {flag('action_column')}, "
            f"{flag('id_column')}, the step and the end of observation."
        )

    def learn(action: str, confidence: float) -> Chain:
        own = replace(ended, only_action=actions.index(action))
        chain = replace(counter, histories=own, options=options.changed(confidence=confidence))(())
        notes = (*chain.notes[:-1], f"Action {action!r}: {chain.notes[-1]}") if chain.widened else chain.notes
        return replace(chain, notes=notes, skips=None)  # what is left of them only repeats a row

    given, absorbing = options.for_counts(names), declared("absorbing", names, options) | counter.exact
    confidence = given.pop("confidence", 0.95)
    model = from_learner(MDP, [actions[at] for at in taken], learn, confidence, absorbing, None, given)
    notes = list(model.notes)
    if UNKNOWN_ACTION in account.left_out:
        notes.append("No step is counted from a row without an action. If nothing was done, write an action for that.")
    if idle := [name for name in actions if name not in model.actions]:
        notes.append(f"No step follows the actions {listing(idle)}, so the model does not offer them.")
    return replace(model, account=account, notes=tuple(notes))
