"""Count the tuned numbers in the default statistical path. `make constants` runs this.

A tuned number is a numeric literal, or arithmetic on literals alone, such as 2**20, which counts
once. These are left out, since they are seldom choices:

- 0, 0.5, 1 and 2, of either sign, even where they have a name;
- an index, as in x[3], but not the bound of a slice, as in x[:50];
- an axis.

A number is named if it is assigned in the body of a module or a class, and otherwise inline. So to
name a number moves it from one column to the other, and leaves the total as it was. A number that
is written twice counts twice.
"""

import argparse
import ast
from collections.abc import Iterator
from pathlib import Path

# Folders of any release, so that two releases can be compared. Each has only some of them.
FOLDERS = (
    "_data",
    "_matrix",
    "_prepare",
    "_decomposition",
    "_linalg",
    "_spikes",
    "_pca",
    "_clusters",
    "_coverage",
)
# These serve only the papers' options.
LEFT_OUT = {
    "paper.py",
    "algorithm1.py",
    "envelope.py",
    "fit.py",
    "screen_nb.py",
    "screen_ks.py",
    "embedding.py",
}
PLAIN_VALUES = {0, 0.5, 1, 2}


def is_literal(node: ast.AST) -> bool:
    """Whether this is a number, or arithmetic on numbers alone."""
    if isinstance(node, ast.Constant):
        return type(node.value) in (int, float)
    if isinstance(node, ast.UnaryOp):
        return is_literal(node.operand)
    if isinstance(node, ast.BinOp):
        return is_literal(node.left) and is_literal(node.right)
    return False


def parts_to_search(node: ast.AST) -> list[ast.AST]:
    """A node's children, without its indices and axes."""
    if isinstance(node, ast.keyword) and node.arg in ("axis", "axes"):
        return []
    if isinstance(node, ast.Subscript):
        indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        return [node.value, *(index for index in indices if not is_literal(index))]
    return list(ast.iter_child_nodes(node))


def count_numbers(node: ast.AST) -> int:
    """The tuned numbers anywhere under a node."""
    if is_literal(node):
        value = eval(ast.unparse(node))
        return 0 if abs(value) in PLAIN_VALUES else 1
    return sum(count_numbers(part) for part in parts_to_search(node))


def assignments(scope: ast.Module | ast.ClassDef) -> Iterator[ast.stmt]:
    """The assignments in the body of a module and of its classes."""
    for statement in scope.body:
        if isinstance(statement, ast.Assign | ast.AnnAssign):
            yield statement
        elif isinstance(statement, ast.ClassDef):
            yield from assignments(statement)


def named_and_inline(source: str) -> tuple[int, int]:
    module = ast.parse(source)
    named = sum(count_numbers(statement) for statement in assignments(module))
    return named, count_numbers(module) - named


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("package", type=Path, help="the folder of the package spikefast")
    package = parser.parse_args().package

    counts = {}
    for folder in FOLDERS:
        for file in sorted((package / folder).rglob("*.py")):
            if file.name not in LEFT_OUT:
                counts[str(file.relative_to(package))] = named_and_inline(file.read_text("utf-8"))
    if not counts:
        parser.error(f"{package} has none of the folders {', '.join(FOLDERS)}")
    all_named = sum(named for named, _ in counts.values())
    all_inline = sum(inline for _, inline in counts.values())
    counts["total"] = all_named, all_inline

    print("| file | named | inline | both |\n| --- | --- | --- | --- |")
    for name, (named, inline) in counts.items():
        if named or inline:
            print(f"| {name} | {named} | {inline} | {named + inline} |")


if __name__ == "__main__":
    main()
