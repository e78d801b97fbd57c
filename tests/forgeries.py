"""Editing saved results, and asking the checker about what comes of that."""

import json
from functools import reduce
from operator import getitem

import chainbound as cb
from chainbound.checker.claims import check


def holds(model, claim):
    try:
        check(model, claim)
    except cb.VerificationError:
        return False
    return True


def edited(text, place, value):
    saved = json.loads(text)
    reduce(getitem, place[:-1], saved)[place[-1]] = value
    return json.dumps(saved)


def places(value, place):
    yield place
    for key, item in value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ():
        yield from places(item, (*place, key))
