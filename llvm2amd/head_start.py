"""The caller's first steps, taken on a guess at the `Source` while the worker makes the real one."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import TYPE_CHECKING

from llvm2amd.collector import rare_collections
from llvm2amd.llvm.forecast import guess_source
from llvm2amd.llvm.messages import Source
from llvm2amd.llvm.prepare import text_if_finished
from llvm2amd.options import Options
from llvm2amd.target.processors import Target

if TYPE_CHECKING:
    from llvm2amd.ir.core import Module


class HeadStart:
    """Each step depends on the source alone, so its result holds if the guess turns out right.

    A step that fails leaves nothing. If the fault is real, the same step on the real source reports it.
    """

    def __init__(self, choose_target: Callable[[Source], Target], options: Options) -> None:
        self._choose_target, self._options = choose_target, options
        self._guess: tuple[Source, Target, str] | None = None
        self._module: Module | None = None

    def guess(self, text: str, name: str) -> None:
        """Only searches the text, which LLVM has not seen yet."""
        with suppress(Exception):
            if source := guess_source(text, name):
                target = self._choose_target(source)
                if prepared := text_if_finished(source, target, self._options):
                    self._guess = source, target, prepared

    @rare_collections
    def read(self) -> None:
        """By now the text has parsed, and is within the limits. It may still be invalid."""
        from llvm2amd.ir.reader import read_module

        if self._guess:
            with suppress(Exception):
                self._module = read_module(self._guess[2], self._options.relocatable)

    def results(self, source: Source) -> tuple[str, Target, Module] | None:
        """The prepared text, the target and the module, if they were made from `source`."""
        guess, module, self._guess, self._module = self._guess, self._module, None, None
        return (guess[2], guess[1], module) if guess and module and guess[0] == source else None
