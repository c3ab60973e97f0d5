"""Arithmetic that users type, evaluated without running any code."""

import ast
import math
import operator
import re
from collections.abc import Callable, Mapping
from typing import Any

from prof_hm.core.errors import InputError, suggestion

_LONGEST = 500
_NO_ARITHMETIC = re.compile(r"""['"\\]|\d[a-df-zA-DF-Z]\w*\b(?!\()""")
_OPERATORS: dict[type, Callable[..., Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.FloorDiv: operator.floordiv,
    ast.Mod: operator.mod,
    ast.Pow: math.pow,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}
_MATH = "sqrt exp log log10 log2 sin cos tan asin acos atan sinh cosh tanh floor ceil"
_FUNCTIONS: dict[str, Callable[..., Any]] = {name: getattr(math, name) for name in _MATH.split()}
_FUNCTIONS |= {"ln": math.log, "abs": abs, "min": min, "max": max, "int": int, "round": round}


def evaluate(text: str, values: Mapping[str, float]) -> float:
    """Evaluate + - * / ** and common functions of named values, which may have any name."""
    known: dict[str, float] = {"pi": math.pi}
    source = text
    for i, name in enumerate(sorted(values, key=len, reverse=True)):
        source = re.sub(rf"(?<![\w.]){re.escape(name)}(?![\w(])", f"_{i}_", source)
        known[f"_{i}_"] = values[name]

    def visit(node: ast.expr) -> Any:
        match node:
            case ast.Constant(value=int() | float() as constant):
                return constant
            case ast.Name(id=name) if name in known:
                return known[name]
            case ast.Name(id=name):
                raise InputError(f"{name} is not known in {text!r}{suggestion(name, values)}")
            case ast.BinOp(left, op, right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](visit(left), visit(right))
            case ast.UnaryOp(op, operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](visit(operand))
            case ast.Call(ast.Name(id=name), arguments, []) if name in _FUNCTIONS:
                return _FUNCTIONS[name](*map(visit, arguments))
        raise ValueError(f"only arithmetic and {', '.join(_FUNCTIONS)} are allowed")

    try:
        if len(text) > _LONGEST or _NO_ARITHMETIC.search(re.sub(r"log\d+", "", source)):
            raise ValueError("it is not short, plain arithmetic")
        result: float = visit(ast.parse(source.strip().replace("^", "**"), mode="eval").body)
        if not math.isfinite(result):
            raise ValueError("the result is not finite")
    except (SyntaxError, ValueError, TypeError, ArithmeticError, RecursionError) as error:
        cause = getattr(error, "msg", error)
        raise InputError(f"cannot evaluate {text[:80]!r}: {cause}") from error
    return result
