"""Every program that differs from a given one by one small, mechanical change."""

import ast
import copy

OPERATORS = {
    ast.Add: [ast.Sub], ast.Sub: [ast.Add], ast.Mult: [ast.Div, ast.Add], ast.Div: [ast.Mult],
    ast.Pow: [ast.Mult], ast.MatMult: [ast.Mult], ast.Gt: [ast.GtE, ast.Lt],
}  # fmt: skip
NAMES = {"sum": "mean", "mean": "sum", "max": "min", "maximum": "minimum", "exp": "exp2", "log": "log2"}


def changes(node):
    def changed(**fields):
        return type(node)(**dict(ast.iter_fields(node)) | fields)

    match node:
        case ast.BinOp(left, op, right):
            yield from (changed(op=other()) for other in OPERATORS[type(op)])
            yield from (left, right)
        case ast.AugAssign(target, op, value):
            yield from (
                changed(op=OPERATORS[type(op)][0]()),
                ast.Assign([target], value, lineno=0),
                ast.Pass(),
            )
        case ast.Compare(ops=[op]):
            yield from (changed(ops=[other()]) for other in OPERATORS[type(op)])
        case ast.UnaryOp(operand=operand) | ast.Attribute(value=operand, attr="T"):
            yield operand
        case ast.Attribute(attr=name) if name in NAMES:
            yield changed(attr=NAMES[name])
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value)):
            yield from (ast.Constant(value + 1), ast.Constant(value - 1))
        case ast.Constant(float(value)):
            yield ast.Constant(value * 0.999)
        case ast.Call(keywords=[_, *_] as keywords):
            yield changed(keywords=keywords[1:])
        case ast.Call(args=[argument]):
            yield argument


def mutants(source):
    """Pairs of a description and a program."""
    tree = ast.parse(source)
    for parent in list(ast.walk(tree)):
        for field, value in ast.iter_fields(parent):
            for index, node in enumerate(value if isinstance(value, list) else [value]):
                for change in changes(node):
                    new = copy.copy(value) if isinstance(value, list) else [value]
                    new[index] = change
                    setattr(parent, field, new if isinstance(value, list) else change)
                    yield (
                        f"line {node.lineno}: {ast.unparse(node)} -> {ast.unparse(change)}",
                        ast.unparse(tree),
                    )
                    setattr(parent, field, value)
