"""Writing PRISM's explicit files."""

from collections.abc import Iterable
from pathlib import Path

from chainbound.actions.model import MDP
from chainbound.chain.rewards import Rewards
from chainbound.errors import InputError
from chainbound.formats.checkers.identifiers import action_words, comments_on, identifiers
from chainbound.formats.checkers.jumps import Jumps
from chainbound.formats.checkers.labels import checker_labels, labels_by_state
from chainbound.formats.checkers.printed_variables import write_sta
from chainbound.formats.checkers.siblings import sibling, siblings
from chainbound.formats.choices import AnyModel, choices_of, edge_amounts, stated_rows
from chainbound.formats.probabilities import printed_entries


def write_prism(model: AnyModel, path: Path) -> dict[Path, bytes]:
    """The content of each file."""
    size, precise, labels = len(model.states), stated_rows(model).is_precise(), checker_labels(model)
    jumps, choices = Jumps.of(model), choices_of(model)
    sources, actions, respelt, counts = list(map(str, range(size))), [""] * size, list[str](), f"{size}"
    if choices is not None:
        sources = list(map("{} {}".format, choices.owners.tolist(), choices.positions.tolist(), strict=True))
        spellings, counts = action_words(choices.actions), f"{size} {len(choices)}"
        words = [name and f" {spellings[name]}" for name in choices.actions]
        actions, respelt = list(map(words.__getitem__, choices.codes.tolist())), comments_on(spellings)

    def text(comments: str, counts: object, rows: Iterable[str]) -> bytes:
        rows = list(rows)
        return "\n".join([comments, f"{counts} {len(rows)}", *rows, ""]).encode()

    def value(low: object, high: object) -> str:
        return str(low) if low == high else f"[{low},{high}]"

    entries = (
        f"{sources[x]} {y} {low if precise else f'[{low},{high}]'}{actions[x]}"
        for x, y, low, high in (printed_entries(model) if jumps is None else jumps.printed())
    )
    kind = "CTMC" if jumps else "I" * (not precise) + ("MDP" if choices else "DTMC")
    files = {".tra": text("\n".join([f"# Transitions ({kind})", *respelt]), counts, entries)}
    numbers = {label: at for at, label in enumerate(sorted(labels, key=lambda label: label != "init"))}
    marks = [
        f"{x}: {' '.join(str(numbers[label]) for label in on)}" for x, on in sorted(labels_by_state(labels).items())
    ]
    spellings = identifiers(labels)
    declared = " ".join(f'{at}="{spellings[label]}"' for label, at in numbers.items())
    files[".lab"] = "\n".join(["# Labels", *comments_on(spellings), declared, *marks, ""]).encode()
    if model.space.valuations is not None:
        files[".sta"] = write_sta(model.space.valuations)
    for number, (name, word) in enumerate(identifiers(model.rewards).items(), start=1):
        rewards, prefix = model.rewards[name], str(number) if len(model.rewards) > 1 else ""
        rewards = rewards if jumps is None else jumps.paying(rewards)
        rewards = _on_transitions(rewards, model) if isinstance(model, MDP) else rewards
        title = "\n".join([f'# Reward structure "{word}"', *comments_on({name: word}), ""])
        states = [f"{x} {value(*ends)}" for x, ends in enumerate(rewards.states.tolist()) if any(ends)]
        moves = [
            f"{sources[x]} {y} {value(*ends)}"
            for (x, y), ends in sorted(zip(rewards.transitions.tolist(), rewards.amounts.tolist(), strict=True))
        ]
        if states or not moves:  # PRISM rejects a file without entries
            files[f"{prefix}.srew"] = text(title + "# State rewards", size, states or ["0 0"])
        if moves:
            files[f"{prefix}.trew"] = text(title + "# Transition rewards", counts, moves)
    named = {path if ending == ".tra" else sibling(path, ending): data for ending, data in files.items()}
    for stale in set(siblings(path).values()) - set(named):
        raise InputError(f"{stale} would be read as part of the new model. Move it, or choose another name.")
    return named


def _on_transitions(rewards: Rewards, model: MDP) -> Rewards:
    """A choice's amount is repeated on each of its transitions."""
    pairs, amounts = edge_amounts(rewards, model)
    is_paid = amounts.any(axis=1)
    return Rewards(rewards.states, pairs[is_paid], amounts[is_paid])
