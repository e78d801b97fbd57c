"""One question for many chains."""

from collections.abc import Callable, Iterable
from concurrent.futures import Executor
from functools import partial
from typing import Any

from chainbound.chain.many import Chains
from chainbound.questions.batches import can_be_batched, in_one_batch
from chainbound.runtime.workers import run_each

_BATCH_EDGES = 80_000  # enough to hide the fixed costs, and few enough for the cache


def answer_each[Answer](
    question: Callable[[Any], Answer], chains: Iterable[Any], *, executor: Executor | None = None
) -> list[Answer]:
    """`question(chain)` for each chain, in order, on threads or on the `executor`. Warnings reach the caller.

    The items may be anything that `question` makes a chain from, such as paths or parameters. For another
    process, `question` must pickle: `functools.partial(hitting_time, target="D")` does. Such a partial of one of
    our questions is solved in batches, if the chains come from `Chain.from_matrices`.
    """
    if not (isinstance(chains, Chains) and can_be_batched(question)):
        return run_each(question, list(chains), size=2**62, executor=executor)
    count = len(chains)
    each = max(_BATCH_EDGES * count // len(chains.rows.indices), 1)
    batches = [chains.part(start, min(start + each, count)) for start in range(0, count, each)]
    answers = run_each(partial(in_one_batch, question), batches, size=2**62, executor=executor)
    return [answer for batch in answers for answer in batch]
