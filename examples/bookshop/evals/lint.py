"""The house linter, which the agent never sees: lint.py MODULE FUNCTION."""

import ast
import pathlib
import re
import sys
from collections.abc import Iterator

Fault = tuple[int, str]
CLOCKS = {"now", "today", "utcnow"}
MONEY = re.compile(r"(^|_)(price|total|amount|cost|fee|balance)s?$")


def called(node: ast.AST) -> str:
    """The last name of what a call calls."""
    return ast.unparse(node.func).rpartition(".")[2] if isinstance(node, ast.Call) else ""


def exports(module: ast.Module) -> str:
    assignments = (node for node in module.body if isinstance(node, ast.Assign))
    return next((ast.unparse(it.value) for it in assignments if ast.unparse(it.targets[0]) == "__all__"), "")


def module_faults(module: ast.Module) -> Iterator[Fault]:
    for node in ast.walk(module):
        if isinstance(node, ast.ImportFrom) and node.module != "__future__":
            yield node.lineno, f"B101 from-import of {node.module}; import the module itself"
        if called(node) in CLOCKS:
            yield node.lineno, f"B102 {called(node)}() reads the clock; the caller passes the date or time in"
        if called(node) == "open":
            yield node.lineno, "B103 open(); use pathlib's read_text or write_text"


def function_faults(function: ast.FunctionDef, module: ast.Module) -> Iterator[Fault]:
    name, line = function.name, function.lineno
    if repr(name) not in exports(module):
        yield line, f"B104 public function {name} is missing from __all__"
    if len(function.args.args) > 1:
        yield line, f"B105 parameter {function.args.args[1].arg} is positional; only the first may be"
    for parameter in function.args.args + function.args.kwonlyargs:
        if MONEY.search(parameter.arg):
            yield line, f"B106 {parameter.arg} holds money, so it is an int named {parameter.arg}_cents"
    if function.returns and re.match(r"(typing\.)?list", ast.unparse(function.returns), re.IGNORECASE):
        yield line, f"B107 {name} returns a list; results are tuples"
    for node in ast.walk(function):
        if isinstance(node, ast.Raise) and node.exc and not re.search(rf"\(f?['\"]{name}: ", ast.unparse(node.exc)):
            yield node.lineno, f"B108 the message does not start with '{name}: '"


def faults(path: pathlib.Path, wanted: str) -> Iterator[Fault]:
    module = ast.parse(path.read_text(encoding="utf-8") if path.exists() else "")
    public = [node for node in module.body if isinstance(node, ast.FunctionDef) and not node.name.startswith("_")]
    if all(function.name != wanted for function in public):
        yield 1, f"there is no function {wanted}"
    yield from module_faults(module)
    for function in public:
        yield from function_faults(function, module)


if __name__ == "__main__":
    found = sorted(faults(pathlib.Path(sys.argv[1]), sys.argv[2]))
    for line, message in found:
        print(f"{sys.argv[1]}:{line}: {message}")
    sys.exit(bool(found))
