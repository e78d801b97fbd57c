"""A row's entries in the order of their gains, found only as far as needed.

Many entries form a heap. Few are sorted, the first one last, without a branch that could be mispredicted.
"""

from chainbound.numerics.arrays import Floats, Ints
from chainbound.numerics.kernels import device, signed, subroutine

FEW = 24


@device
def rank(queue: Ints, size: int, keys: Floats, sign: float, spare: Floats) -> None:
    """Arrange items so that `first` has the largest sign * key. `queue` needs room for FEW more."""
    if size > FEW:
        _heapify(queue, size, keys, sign)
    elif size == 2:
        stays = signed(sign * keys[queue[0]] < sign * keys[queue[1]])
        queue[0], queue[1] = queue[1 - stays], queue[stays]
    elif size > 1:
        _sort(queue, size, keys, sign, spare)


@device
def first(queue: Ints, size: int) -> int:
    return signed(queue[0 if size > FEW else size - 1])


@device
def drop_first(queue: Ints, size: int, keys: Floats, sign: float, spare: Floats) -> int:
    """Returns the new size."""
    if size > FEW:
        queue[0] = queue[size - 1]
        if size > FEW + 1:
            _sift_down(queue, size - 1, signed(0), keys, sign)
        else:
            _sort(queue, size - 1, keys, sign, spare)
    return size - 1


@subroutine
def _sort(queue: Ints, size: int, keys: Floats, sign: float, spare: Floats) -> None:
    for i in range(size):
        key = sign * keys[queue[i]]
        spare[i], queue[FEW + i] = key if key == key else 0.0, queue[i]
    for i in range(size):
        place, key = 0, spare[i]
        for j in range(size):
            place += (spare[j] < key) | ((spare[j] == key) & (j > i))
        queue[place] = queue[FEW + i]


@subroutine
def _heapify(heap: Ints, size: int, keys: Floats, sign: float) -> None:
    for at in range(size // 2 - 1, -1, -1):
        _sift_down(heap, size, at, keys, sign)


@subroutine
def _sift_down(heap: Ints, size: int, at: int, keys: Floats, sign: float) -> None:
    item = heap[at]
    while 2 * at + 1 < size:
        child = 2 * at + 1
        child += sign * keys[heap[min(child + 1, size - 1)]] > sign * keys[heap[child]]
        if sign * keys[heap[child]] <= sign * keys[item]:
            break
        heap[at] = heap[child]
        at = child
    heap[at] = item
