"""Digests of this package's own code, for cache keys and rerun triggers.

A digest covers the definitions that a module reaches by name, and nothing else: no comment, docstring or
layout, and no other definition in the same files. Annotations count, since methods are reached through them.
"""

import ast
from collections import defaultdict
from functools import cache
from pathlib import Path
from typing import NamedTuple

from surepose.io.digests import digest

SOURCES = Path(__file__).parents[2]
# These change no result. The settings' values are in the keys themselves.
NEUTRAL = ("surepose.cache.", "surepose.errors", "surepose.settings.", "surepose.io.files")
Name = tuple[str, str]  # a module, and a name at its top level
ON_IMPORT = ""  # stands for the statements that define no name


class Module(NamedTuple):
    definitions: dict[str, list[ast.stmt]]
    imports: dict[str, Name]


@cache
def _module(name: str) -> Module:
    module = Module(defaultdict(list), {})
    for node in ast.parse(SOURCES.joinpath(*name.split(".")).with_suffix(".py").read_bytes()).body:
        if isinstance(node, ast.ImportFrom):
            module.imports.update(_imported(node))
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            module.definitions[node.name].append(node)
        elif not isinstance(node, ast.Import) and not _is_docstring(node):
            for assigned in _assigned(node) or [ON_IMPORT]:
                module.definitions[assigned].append(node)
    return module


def _assigned(statement: ast.stmt) -> list[str]:
    targets = statement.targets if isinstance(statement, ast.Assign) else [getattr(statement, "target", None)]
    names = (node for target in targets if target for node in ast.walk(target))
    return [node.id for node in names if isinstance(node, ast.Name)]


def _imported(node: ast.ImportFrom) -> dict[str, Name]:
    module = node.module or ""
    is_ours = module.startswith("surepose.") and not module.startswith(NEUTRAL)
    return {each.asname or each.name: (module, each.name) for each in node.names if is_ours}


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


@cache
def _definition(name: Name) -> tuple[str, set[Name]]:
    """Its digest, and the names that it uses."""
    module, words, used = _module(name[0]), [], {(name[0], ON_IMPORT)}
    waiting: list[object] = list(module.definitions.get(name[1], []))
    while waiting:
        if isinstance(node := waiting.pop(), list):
            kept = [each for each in node if not _is_docstring(each)]
            words.append(str(len(kept)))
            waiting += kept
        elif isinstance(node, ast.AST):
            words.append(type(node).__name__)
            waiting += [getattr(node, field, None) for field in node._fields]
            if isinstance(node, ast.ImportFrom):
                used.update(_imported(node).values())
            elif isinstance(node, ast.Name) and (node.id in module.imports or node.id in module.definitions):
                used.add(module.imports.get(node.id, (name[0], node.id)))
        else:
            words.append(repr(node))
    if name[1] in module.imports:
        used.add(module.imports[name[1]])
    return digest(words), used


def reached(module: str, *names: str) -> set[Name]:
    """From `names`, or else from all that `module` defines."""
    found: set[Name] = set()
    waiting = [(module, name) for name in names or _module(module).definitions]
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += _definition(name)[1]
    return found


@cache
def code_digest(module: str, *names: str) -> str:
    """Moving a definition to another file leaves it as it is."""
    return digest(sorted({_definition(name)[0] for name in reached(module, *names)}))
