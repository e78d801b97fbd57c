"""From a user's text to operations. Python's parser reads it, and nothing is ever run."""

import ast
import difflib
import keyword
import math
import re
import warnings
from collections.abc import Collection, Hashable
from functools import reduce
from itertools import pairwise
from numbers import Real
from typing import Any, Protocol

from chainbound.errors import InputError, listing
from chainbound.parameters.program import Node, Program

MOST_CHARACTERS, MOST_LEVELS = 2_000, 100
FUNCTIONS = ("exp", "log", "sqrt", "floor", "min", "max")
_MOST_FACTORS = 8  # in a whole power, which may then have a negative base
_WORDS = {"if", "else", "and", "or", "not"}
_QUOTED = r""" '[^']*'|"[^"]*" """.strip()
_QUOTED_OR_WORD = re.compile(_QUOTED + r"""|\^|\b[^\W\d]\w*|\s""")
_ESCAPE = "keyword__"  # before a name such as lambda, which Python would not take


class Scope(Protocol):
    """What the names in an expression stand for."""

    program: Program

    def named(self, name: str) -> Node: ...

    def indexed(self, name: str, keys: list[ast.expr]) -> Node: ...


class ExpressionError(InputError):
    """One that already names its place."""


def compiled(given: Any, scope: Scope, place: str) -> Node:
    """A number, or an expression's text."""
    try:
        if isinstance(given, Real) and not isinstance(given, bool):
            return scope.program.number(_finite(given))
        return translated(parsed(given), scope)
    except ExpressionError:
        raise
    except InputError as error:
        raise ExpressionError(f"{place} is {given!r:.80}: {str(error).removesuffix('.')}.") from None


def parsed(text: Any) -> ast.expr:
    if not isinstance(text, str):
        raise InputError("that is no number and no expression. Give one, as in 0.1 or '2 * rate'")
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"it has over {MOST_CHARACTERS:,} characters. Name its parts as parameters")
    if "#" in re.sub(_QUOTED, "", text):
        raise InputError("it holds a #. Put comments outside the quotation marks")
    try:
        with warnings.catch_warnings(action="ignore"):
            tree = ast.parse(_QUOTED_OR_WORD.sub(_for_python, text).strip(), mode="eval").body
    except SyntaxError, ValueError, RecursionError, MemoryError:
        raise InputError("that cannot be read. Check its brackets, and write products with *, as in 2 * rate") from None
    level: list[ast.AST] = [tree]
    for _ in range(MOST_LEVELS):
        level = [child for node in level for child in ast.iter_child_nodes(node) if isinstance(child, ast.expr)]
    if level:
        raise InputError(f"it has over {MOST_LEVELS} levels. Name its parts as parameters")
    return tree


def translated(tree: ast.expr, scope: Scope) -> Node:
    program = scope.program

    def own(part: ast.expr) -> Node:
        return translated(part, scope)

    def truth(part: ast.expr) -> Node:
        return program.subtract(program.one, program.apply("equal", own(part), program.zero))

    match tree:
        case ast.Constant(int() | float() as value) if not isinstance(value, bool):
            return program.number(_finite(value))
        case ast.Name(name):
            return scope.named(name.removeprefix(_ESCAPE))
        case ast.Subscript(ast.Name(name), keys):
            return scope.indexed(name.removeprefix(_ESCAPE), keys.elts if isinstance(keys, ast.Tuple) else [keys])
        case ast.UnaryOp(ast.UAdd() | ast.USub() as sign, operand):
            return program.negate(own(operand)) if isinstance(sign, ast.USub) else own(operand)
        case ast.UnaryOp(ast.Not(), operand):
            return program.subtract(program.one, truth(operand))
        case ast.BinOp(left, ast.Add() | ast.Sub() | ast.Mult() | ast.Div() as operator, right):
            methods = {
                ast.Add: program.add,
                ast.Sub: program.subtract,
                ast.Mult: program.multiply,
                ast.Div: program.divide,
            }
            return methods[type(operator)](own(left), own(right))  # type: ignore[operator]
        case ast.BinOp(left, ast.FloorDiv(), right):
            return program.floor(program.divide(own(left), own(right)))
        case ast.BinOp(left, ast.Mod(), right) if program.uses_time[whole := own(left)]:  # and not as in 5% + x
            return program.subtract(
                whole, program.multiply(own(right), program.floor(program.divide(whole, own(right))))
            )
        case ast.Call(ast.Name("floor"), [argument], []):
            return program.floor(own(argument))
        case ast.BinOp(base, ast.Pow(), exponent):
            return _power(program, own(base), own(exponent))
        case ast.BoolOp(operator, operands):
            return _extreme(program, "min" if isinstance(operator, ast.And) else "max", list(map(truth, operands)))
        case ast.Compare(first, relations, others):
            pairs = zip(relations, pairwise(map(own, [first, *others])), strict=True)
            return _extreme(program, "min", [_relation(program, relation, *pair) for relation, pair in pairs])
        case ast.IfExp(test, body, otherwise):
            return program.apply("if", truth(test), own(body), own(otherwise))
        case ast.Call(ast.Name("exp" | "log" | "sqrt" as name), [argument], []):
            return program.apply(name, own(argument))
        case ast.Call(ast.Name("min" | "max" as name), [_, _, *_] as arguments, []):
            return _extreme(program, name, list(map(own, arguments)))
    raise InputError(
        f"{ast.unparse(tree)[:40]!r} is not allowed. Use numbers, names, + - * / ^, comparisons, if and else, exp(x), "
        "log(x), sqrt(x), floor(x), min(x, y), max(x, y), and table[key]"
    )


def unknown(name: Hashable, what: str, known: Collection[Any]) -> InputError:
    close = difflib.get_close_matches(str(name), list(map(str, known))[:10_000], n=1)
    choices = f"Choose from {listing(list(known), 12)}" if known else "Define it"
    return InputError(f"there is no {what} {name!r}. {f'Did you mean {close[0]!r}? ' if close else ''}{choices}")


def check_name(name: Any, what: str) -> None:
    if not (isinstance(name, str) and name.isidentifier()) or name in (*_WORDS, *FUNCTIONS, "t", "rest"):
        raise InputError(f"{what} is named {name!r}, which an expression cannot use. Give a word such as rate_1.")


def _for_python(found: re.Match[str]) -> str:
    part = found[0]
    if keyword.iskeyword(part) and part not in _WORDS:
        return _ESCAPE + part
    return "**" if part == "^" else " " if part.isspace() else part


def _finite(value: Any) -> float:
    if not abs(value) < 1e300:
        raise InputError("a number is too large, or not finite. Give one below 1e300")
    return float(value)


def _power(program: Program, base: Node, exponent: Node) -> Node:
    count = program.value_of(exponent)
    if count is None or not (math.isfinite(count) and count.is_integer() and abs(count) <= _MOST_FACTORS):
        power = program.apply("exp", program.multiply(exponent, program.apply("log", base)))
        if program.is_fixed[exponent] or not program.is_fixed[base]:
            return power
        tests = program.apply("equal", base, program.zero), program.apply("less", program.zero, exponent)
        return program.apply("if", program.apply("min", *tests), program.zero, power)  # so that 0^k has a slope in k
    product = reduce(program.multiply, [base] * int(abs(count)), program.one)
    return product if count >= 0 else program.divide(program.one, product)


def _extreme(program: Program, name: str, nodes: list[Node]) -> Node:
    def signed(node: Node) -> Node:
        return node if name == "min" else program.negate(node)

    return signed(reduce(lambda a, b: program.apply("min", a, b), map(signed, nodes)))


def _relation(program: Program, relation: ast.cmpop, a: Node, b: Node) -> Node:
    if isinstance(relation, ast.Eq | ast.NotEq):
        holds = program.apply("equal", a, b)
    elif isinstance(relation, ast.Lt | ast.GtE | ast.Gt | ast.LtE):
        holds = program.apply("less", *((a, b) if isinstance(relation, ast.Lt | ast.GtE) else (b, a)))
    else:
        raise InputError("only <, <=, >, >=, == and != compare")
    return program.subtract(program.one, holds) if isinstance(relation, ast.NotEq | ast.GtE | ast.LtE) else holds
