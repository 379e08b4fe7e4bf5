"""The tables of lowering rules. A key is a generic operation, or `llvm.` and an intrinsic's name."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar

from llvm2amd.ir.core import Value
from llvm2amd.ir.types import Type
from llvm2amd.passes.lower.builder import Builder

Rule = TypeVar("Rule")

# rule(builder, instruction, *operands) lowers one element. A vector takes it once for each.
ElementRule = Callable[..., Value]
# The same for a result of two fields, such as a sum and its overflow bit.
TwoResultRule = Callable[..., tuple[Value, Value]]
# The same for two neighbouring elements packed together. None leaves them to the element rule.
PairRule = Callable[..., Value | None]
# Finds its operands itself, and gives all the leaves of the result.
WholeRule = Callable[[Builder, Value], list[Value]]

ELEMENT_RULES: dict[str, ElementRule] = {}
TWO_RESULT_RULES: dict[str, TwoResultRule] = {}
PAIR_RULES: dict[tuple[str, Type], PairRule] = {}
WHOLE_RULES: dict[str, WholeRule] = {}


def rule_key(inst: Value) -> str:
    return "llvm." + inst.name if inst.op == "intrinsic" else inst.op


def _registrar(table: dict[str, Rule], keys: str) -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        table.update(dict.fromkeys(keys.split(), rule))
        return rule

    return register


def element_rule(keys: str) -> Callable[[ElementRule], ElementRule]:
    return _registrar(ELEMENT_RULES, keys)


def two_result_rule(keys: str) -> Callable[[TwoResultRule], TwoResultRule]:
    return _registrar(TWO_RESULT_RULES, keys)


def whole_rule(keys: str) -> Callable[[WholeRule], WholeRule]:
    return _registrar(WHOLE_RULES, keys)


def pair_rule(keys: str, *elements: Type) -> Callable[[PairRule], PairRule]:
    def register(rule: PairRule) -> PairRule:
        PAIR_RULES.update({(key, element): rule for key in keys.split() for element in elements})
        return rule

    return register
