"""Models in the PRISM language and in JANI, which Storm builds for us with its checks on."""

import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from chainbound.errors import InputError
from chainbound.formats.checkers.programs import JaniProgram, PrismProgram, Program
from chainbound.formats.checkers.umb import Archive
from chainbound.formats.choices import AnyModel, Wanted
from chainbound.formats.text import extension, read_utf8
from chainbound.runtime.extras import optional

_SUM_TOLERANCE = 1e-5  # as in PRISM. A row that misses 1 must still be explained by its rounding.
_COMPLAINT = re.compile(r"actually sum to ([\d.]+)\)|evaluates to value ([\d.]+) >1")
_OVERLAP, _OUTSIDE, _OUTSIDE_BIT = "overlap_guards", "out_of_bounds", "_OutOfBoundsBit"  # Storm's names


def read_language(path: Path, constants: Any, wanted: Wanted) -> AnyModel:
    is_jani = extension(path) == ".jani"
    stormpy = optional("stormpy", "storm", "JANI" if is_jani else "The PRISM language")
    text = read_utf8(path).decode().removeprefix("\ufeff")
    level = stormpy.developer.get_log_level()
    stormpy.developer.set_log_level(stormpy.developer.LogLevel.OFF)  # it would print among the results
    try:
        return _checked((JaniProgram if is_jani else PrismProgram)(stormpy, text, constants)).model(wanted)
    except (RuntimeError, stormpy.exceptions.StormError) as error:
        reason = re.sub(r"^\w+Exception: ", "", " ".join(str(error).split())).rstrip(".")
        reason = reason if len(reason) < 500 else f"{reason[:300]} ... {reason[-150:]}"
        raise InputError(f"Storm cannot build the model: {reason}. Correct the model, or its constants.") from None
    finally:
        stormpy.developer.set_log_level(level)


def _checked(program: Program) -> Archive:
    """Storm's check of sums has no tolerance, and passes over intervals. In those cases we check the sums.

    A state with one command shows that command's sum in its row. So a second build is needed only if Storm marks a
    state with several commands, or with a variable out of range.
    """
    if program.parsed.model_type.name == "CTMC":  # rates may have any sum
        return _built(program, program.parsed, checks=True, marks=False)
    may_mark = _OVERLAP not in program.text and _OUTSIDE not in program.text
    sums_are_checked = not program.has_intervals()
    try:
        archive = _built(program, program.parsed, checks=True, marks=may_mark and not sums_are_checked)
    except RuntimeError as error:
        if not (found := _COMPLAINT.search(str(error))) or abs(float(found[1] or found[2]) - 1) > _SUM_TOLERANCE:
            raise
        archive, sums_are_checked = _built(program, program.fresh(), checks=False, marks=may_mark), False
    if not sums_are_checked:
        marked = [archive.labels.pop(label, ()) for label in (_OVERLAP, _OUTSIDE) if may_mark]
        if not may_mark or any(map(len, marked)):
            _check_sums(_built(program, program.fresh(as_automaton=True), checks=True, marks=False))
        _check_sums(archive)
    return archive


def _check_sums(archive: Archive) -> None:
    owners, branches = archive.choice_owners(), archive.branches()
    least, most = (np.bincount(branches.sources, end, len(owners)) for end in branches.ends.T)
    if (wrong := np.maximum(least - 1, 1 - most) > _SUM_TOLERANCE).any():
        at = int(wrong.argmax())
        total = f"{least[at]:.10g}" if least[at] == most[at] else f"between {least[at]:.10g} and {most[at]:.10g}"
        place = f" in the state {archive.valuations[owners[at]]!r}" if archive.valuations else ""
        raise InputError(f"The probabilities of a command sum to {total}{place}. Make them sum to 1.")


def _built(program: Program, parsed: Any, checks: bool, marks: bool) -> Archive:
    stormpy = program.stormpy
    options = stormpy.BuilderOptions()
    options.set_build_all_labels()
    options.set_build_all_reward_models()
    options.set_build_state_valuations()
    options.set_build_choice_labels(parsed.model_type.name == "MDP")
    options.set_exploration_checks(checks)
    options.set_add_overlapping_guards_label(marks)
    options.set_add_out_of_bounds_state(marks and not checks)
    model = stormpy.build_model[stormpy.Interval if program.has_intervals() else float](parsed, options=options)
    with tempfile.TemporaryDirectory() as folder:
        export = stormpy.io.UmbExportOptions()
        export.compression = stormpy.io.CompressionMode.NO_COMPRESSION
        stormpy.io.export_to_umb(model, Path(folder, "model.umb"), options=export)
        archive = Archive(Path(folder, "model.umb").read_bytes(), without={_OUTSIDE_BIT, *program.transient()})
    if archive.valuations is not None:
        archive.valuations.definitions = program.definitions()
    return archive
