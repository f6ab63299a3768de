"""Random pointwise and rowwise bodies, and the unfused PyTorch calls that a body stands for."""

import ast
import random
import re
from typing import NamedTuple

import torch

PARAMETERS = "Tensor x, Tensor y, Tensor w, Tensor k, Tensor? o, float alpha, int n, Scalar s"
NAMES = [each.split()[1] for each in PARAMETERS.split(", ")]

# Forms of expression. V is any value, T a floating-point argument, C a condition, D a dimension and
# N a shift. Every form is finite everywhere. Only arguments meet a jump or a kink, since rounding
# could put a computed value on its other side. For the same reason, amax and amin never see a
# function that flattens, whose values would nearly tie.
LEAVES = [
    "T",
    "T",
    "(T * alpha)",
    "(T + s)",
    "(T * (k % 3 - n))",
    "(T * ((k & 5) >> 1))",
    "(T if o is None else o * T)",
    "(T + index(D) / size(D))",
    "(T * int64(T))",
    "(T * float32(k))",
    "(T * bfloat16(detach(T)))",
    "relu(T)",
    "abs(T)",
    "maximum(T, T)",
]
POINTWISE = [
    "(V + V)",
    "(V - V)",
    "(V * V)",
    "(V / (2 + sin(V)))",
    "(V if C else V)",
    "(V * (C))",
    "(V * detach(V))",
    "tanh(V)",
    "sigmoid(V)",
    "silu(V)",
    "gelu(V)",
    "exp(cos(V))",
    "log1p(V ** 2)",
    "rsqrt(V ** 2 + 1)",
]
ROWWISE = [
    "(sum(V) / (size(-1) + 1))",
    "mean(V)",
    "amax(T * (2.1 + sin(mean(V))) + T)",
    "amin(T * (2.1 + sin(mean(V))) - T)",
    "(V - mean(V))",
    "(V * rsqrt(sum(V ** 2) + 1))",
    "roll(V, N)",
    "roll(V * roll(V, N), N)",
]
CONDITIONS = ["T > 0", "T <= T", "k != n", "index(D) % 2 == 0", "(T < 0.5) & (k > 0)"]
SHIFTS = ["1", "-2", "n", "size(-1) // 2", "3 * n - size(0)"]


class Entry(NamedTuple):
    name: str
    field: str
    results: list[str]
    lines: list[str]

    def yaml(self):
        results = ", ".join(f"Tensor {name}" for name in self.results)
        body = "".join(f"    {line}\n" for line in self.lines)
        return f"- func: {self.name}({PARAMETERS}) -> ({results})\n  {self.field}: |\n{body}"

    def dtypes(self, dtype):
        """Of the results, if the floating-point arguments all have `dtype`."""
        wide = {"float32"}
        for name, *words in (re.findall(r"\w+", line) for line in self.lines):
            if wide.intersection(words):
                wide.add(name)
        widened = torch.promote_types(dtype, torch.float32)
        return [widened if name in wide else dtype for name in self.results]


def random_entry(seed, number):
    rng = random.Random(f"{seed} {number}")
    field = "rowwise" if number % 3 else "pointwise"
    names, lines = [], []

    def value(depth):
        if depth == 0:
            return rng.choice(names) if names and rng.random() < 0.4 else fill(LEAVES, 0)
        return fill(ROWWISE if field == "rowwise" and rng.random() < 0.4 else POINTWISE, depth - 1)

    def fill(forms, depth):
        holes = {
            "V": lambda: value(rng.randint(depth // 2, depth)),
            "T": lambda: rng.choice("xxyw"),
            "C": lambda: fill(CONDITIONS, 0),
            "D": lambda: rng.choice(["-1", "-1", "-2", "0"]),
            "N": lambda: rng.choice(SHIFTS),
        }
        return re.sub(r"\b[VTCDN]\b", lambda hole: holes[hole[0]](), rng.choice(forms))

    def assign(name, expression):
        lines.append(f"{name} = {expression}")
        names.append(name)

    # An entry uses every argument and every local, and a rowwise one uses its row.
    assign("t0", "(x * alpha + y * w if k != n else y + s) * (1 if o is None else o)")
    if field == "rowwise":
        assign("t1", fill([ROWWISE[(seed + number - number // 3) % len(ROWWISE)]], 1))
    assign("t2", value(2))
    assign("r0", f"{value(2)} + {' * '.join(f'rsqrt({name} ** 2 + 1)' for name in names)}")
    for i in range(1, rng.randint(1, 3)):
        assign(f"r{i}", value(2))
    return Entry(f"body{number}", field, [name for name in names if name[0] == "r"], lines)


class Conditionals(ast.NodeTransformer):
    def visit_IfExp(self, node):
        self.generic_visit(node)
        if isinstance(node.test, ast.Compare) and isinstance(node.test.ops[0], ast.Is | ast.IsNot):
            return node
        return ast.Call(ast.Name("where", ast.Load()), [node.test, node.body, node.orelse], [])


class Quotients(ast.NodeTransformer):
    """PyTorch would divide integers in float32."""

    def visit_BinOp(self, node):
        self.generic_visit(node)
        if isinstance(node.op, ast.Div):
            node.left = ast.Call(ast.Name("as_float", ast.Load()), [node.left], [])
        return node


def functions(shape):
    def reduction(reduce):
        return lambda x: reduce(x.expand(shape), -1, keepdim=True)

    def index(dim):
        return torch.arange(shape[dim]).view(-1, *[1] * (len(shape) - 1 - dim % len(shape)))

    plain = "where sin cos tanh sigmoid exp log1p rsqrt relu abs maximum detach"
    return {
        **{name: getattr(torch, name) for name in plain.split()},
        **{name: reduction(getattr(torch, name)) for name in ("sum", "mean", "amax", "amin")},
        "silu": lambda x: x * x.sigmoid(),
        "gelu": lambda x: x * (1 + torch.erf(x * 0.5**0.5)) / 2,
        "roll": lambda x, n: x.roll(n, -1) if x.dim() else x,
        "index": index,
        "size": lambda dim: shape[dim],
        "int64": lambda x: x.long(),
        "float32": lambda x: x.float().double(),
        "bfloat16": lambda x: x.bfloat16().double(),
        "as_float": lambda x: x.double(),
    }


def unfused(entry, *arguments):
    shape = torch.broadcast_shapes(*(a.shape for a in arguments if isinstance(a, torch.Tensor)))
    values = functions(shape) | dict(zip(NAMES, arguments, strict=True))
    values["k"] = values["k"].long()
    tree = Quotients().visit(Conditionals().visit(ast.parse("\n".join(entry.lines))))
    exec(compile(ast.fix_missing_locations(tree), entry.name, "exec"), values)
    smallest = (*shape[:-1], 1) if entry.field == "rowwise" else shape
    results = [values[name] for name in entry.results]
    return [y.expand(torch.broadcast_shapes(y.shape, smallest)) for y in results]
