"""Lists what programs may rely on. `python tests/compat/public_names.py` prints it as JSON."""

import inspect
import json

import typer

import deepforest_gpu
from deepforest_gpu.cli import app


def parameters(function):
    listed = inspect.signature(function).parameters.values()
    return [[own.name, own.kind.name, own.default is own.empty] for own in listed]


def public_names():
    """Maps each name to its parameters: (name, kind, whether it is required)."""
    found = {}
    for name in deepforest_gpu.__all__:
        public = getattr(deepforest_gpu, name)
        found[name] = parameters(public)
        for member in dir(public) if inspect.isclass(public) else ():
            value = getattr(public, member)
            module = getattr(getattr(value, "fget", value), "__module__", "")
            if member[0] != "_" and module.startswith("deepforest_gpu"):
                found[f"{name}.{member}"] = parameters(value) if callable(value) else []
    for name, command in typer.main.get_command(app).commands.items():
        kinds = {"option": "KEYWORD_ONLY", "argument": "POSITIONAL_ONLY"}
        found[f"deepforest-gpu {name}"] = [
            [flag, kinds[own.param_type_name], own.required]
            for own in command.params
            for flag in own.opts
        ]
    return found


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(own)}" for name, own in public_names().items())
    print("{", ",\n".join(lines), "}", sep="\n")
