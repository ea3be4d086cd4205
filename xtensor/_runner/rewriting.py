"""Rewrites a file of the program: `numpy` becomes xtensor's, and libraries get NumPy's arrays.

A library cannot be trusted with an Array. pandas reads a mask that is no ndarray as positions, for
one. So each call, subscript and return that may cross into a library passes through `support`.
"""

import ast
import builtins
from collections.abc import Container
from types import CodeType

from xtensor._numpy.exports import OWN_SUBMODULES

_SUPPORT = "array_class", "callee", "clock", "container", "for_numpy", "returned", "stand_in"
_SWAPPED = {"numpy", *(f"numpy.{name}" for name in OWN_SUBMODULES)}
# These compile a file's functions from their bytecode or source, and must find NumPy itself there.
_COMPILERS = {"cython", "numba", "taichi"}
_CLOCKS = {"default_timer", "monotonic", "now", "perf_counter", "process_time", "time"}
_CLOCKS |= {f"{name}_ns" for name in _CLOCKS}


def _through(helper: str, node: ast.expr) -> ast.expr:
    name = ast.copy_location(ast.Name(f"__xtensor_{helper}__", ast.Load()), node)
    return ast.copy_location(ast.Call(name, [node], []), node)


def _is_literal(node: ast.expr | None, counters: Container[str] = ()) -> bool:
    """Whether the value surely holds no array, or only as the bound of a slice."""
    if isinstance(node, ast.Tuple | ast.List):
        return all(_is_literal(item, counters) for item in node.elts)
    if isinstance(node, ast.UnaryOp):
        return _is_literal(node.operand, counters)
    if isinstance(node, ast.BinOp):
        return _is_literal(node.left, counters) and _is_literal(node.right, counters)
    if isinstance(node, ast.Name):
        return node.id in counters
    return node is None or isinstance(node, ast.Constant | ast.Slice | ast.JoinedStr)


def _bound_by(node: ast.AST) -> list[str]:
    if isinstance(node, ast.Name):
        return [] if isinstance(node.ctx, ast.Load) else [node.id]
    if isinstance(node, ast.Global | ast.Nonlocal):
        return node.names
    name = node.arg if isinstance(node, ast.arg) else getattr(node, "name", None)
    return [getattr(node, "asname", None) or name] if isinstance(name, str) else []


def _own_functions(tree: ast.Module) -> set[str]:
    """The names that can only be builtins, or plain functions of this file."""
    nodes = list(ast.walk(tree))
    plain = {
        node for node in nodes if isinstance(node, ast.FunctionDef) and not node.decorator_list
    }
    others = {name for node in nodes if node not in plain for name in _bound_by(node)}
    return set() if "*" in others else {*vars(builtins), *(node.name for node in plain)} - others


def _counters(scope: ast.AST) -> set[str]:
    """The names that are bound in a function or a file only as in `for i in range(n)`."""
    loops = [node for node in ast.walk(scope) if isinstance(node, ast.For | ast.comprehension)]
    targets = {
        node.target
        for node in loops
        if isinstance(node.iter, ast.Call) and getattr(node.iter.func, "id", None) == "range"
    }
    others = {name for node in ast.walk(scope) if node not in targets for name in _bound_by(node)}
    return {target.id for target in targets if isinstance(target, ast.Name)} - others


class _Rewriter(ast.NodeTransformer):
    def __init__(self, tree: ast.Module) -> None:
        self._own = _own_functions(tree)
        self._counters, self._returns_to_numpy = _counters(tree), False

    def generic_visit(self, node: ast.AST) -> ast.AST:
        # Annotations may be kept as text.
        kept = {k: getattr(node, k) for k in node._fields if k in ("annotation", "returns")}
        vars(node).update(dict.fromkeys(kept))
        super().generic_visit(node)
        vars(node).update(kept)
        return node

    def visit_Import(self, node: ast.Import) -> list[ast.stmt]:
        names = []
        for alias in node.names:
            ours = alias.name in _SWAPPED
            names.append(ast.alias(f"xtensor.{alias.name}", alias.asname) if ours else alias)
            if alias.asname is None and alias.name.partition(".")[0] == "numpy":
                names[-1:] = alias, ast.alias("xtensor.numpy", "numpy")
        return [ast.copy_location(ast.Import(names), node)]

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.stmt:
        if node.level == 0 and node.module in _SWAPPED:
            node.module = f"xtensor.{node.module}"
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        name = getattr(node.func, "id", None)
        last = getattr(node.func, "attr", name)
        arguments = [*node.args, *(keyword.value for keyword in node.keywords)]
        is_literal = all(_is_literal(argument, self._counters) for argument in arguments)
        self.generic_visit(node)
        if name in ("map", "filter") and node.args and not isinstance(node.args[0], ast.Starred):
            node.args[0] = _through("callee", node.args[0])
        if not arguments and last in _CLOCKS:
            node.func = _through("clock", node.func)
        elif name == "type" and len(arguments) == 1:
            return _through("array_class", node)
        elif name not in self._own and not is_literal:
            node.func = _through("callee", node.func)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> ast.expr:
        is_literal = _is_literal(node.slice, self._counters) and not isinstance(node.ctx, ast.Store)
        self.generic_visit(node)
        if not is_literal:
            node.value = _through("container", node.value)
        return node

    def visit_Attribute(self, node: ast.Attribute) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Store) and getattr(node.value, "id", None) != "self":
            node.value = _through("container", node.value)
        is_class = node.attr == "__class__" and isinstance(node.ctx, ast.Load)
        return _through("array_class", node) if is_class else node

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        outer = self._counters, self._returns_to_numpy
        self._counters, self._returns_to_numpy = _counters(node), node.name == "__array__"
        self.generic_visit(node)
        self._counters, self._returns_to_numpy = outer
        parameters = [*node.args.posonlyargs, *node.args.args]
        if node.name in ("__array_function__", "__array_ufunc__") and len(parameters) > 1:
            # It will compare that function with the program's `np.sum`, and so on.
            name = parameters[1].arg
            swap = ast.Assign(
                [ast.Name(name, ast.Store())],
                _through("stand_in", ast.copy_location(ast.Name(name, ast.Load()), node)),
            )
            node.body.insert(
                int(ast.get_docstring(node) is not None), ast.copy_location(swap, node.body[0])
            )
        return node

    def visit_Return(self, node: ast.Return) -> ast.stmt:
        self.generic_visit(node)
        if node.value and not _is_literal(node.value):
            node.value = _through("for_numpy" if self._returns_to_numpy else "returned", node.value)
        return node

    def visit_Yield(self, node: ast.Yield) -> ast.expr:
        self.generic_visit(node)
        if node.value and not _is_literal(node.value):
            node.value = _through("returned", node.value)
        return node

    def visit_Lambda(self, node: ast.Lambda) -> ast.expr:
        self.generic_visit(node)
        node.body = _through("returned", node.body)
        return node


def _imports_a_compiler(tree: ast.Module) -> bool:
    names = [node.name for node in ast.walk(tree) if isinstance(node, ast.alias)]
    names += [node.module or "" for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)]
    return any(name.partition(".")[0] in _COMPILERS for name in names)


def rewritten(source: bytes | str, path: str) -> CodeType:
    """The code of a file, with its own line numbers."""
    tree = ast.parse(source, path)
    if not _imports_a_compiler(tree):
        _Rewriter(tree).visit(tree)
        # After the docstring and `from __future__`, which must come first.
        start = int(ast.get_docstring(tree, clean=False) is not None)
        start += sum(getattr(node, "module", None) == "__future__" for node in tree.body)
        names = [ast.alias(name, f"__xtensor_{name}__") for name in _SUPPORT]
        tree.body.insert(start, ast.ImportFrom("xtensor._runner.support", names, 0))
    return compile(ast.fix_missing_locations(tree), path, "exec", dont_inherit=True)
