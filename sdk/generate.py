"""Writes both SDKs' types from docs/openapi.json. With --check, it fails if they are stale.

An event's schema spreads its fields over `$ref` and nested `oneOf`. Here each kind of event becomes one flat type, so
that testing its `type` narrows it in both languages.
"""

import json
import re
import sys
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Schema = dict[str, Any]
SDK = Path(__file__).resolve().parent
NOTE = "Generated from docs/openapi.json by sdk/generate.py. Do not edit."
WIDTH = 120


def referent(schema: Schema) -> str:
    return str(schema["$ref"]).rsplit("/", 1)[-1]


def choices(schema: Schema) -> list[Schema]:
    return [*schema.get("oneOf", []), *schema.get("anyOf", [])]


def shapes(schema: Schema, named: dict[str, Schema]) -> list[Schema]:
    """Each flat object that the schema allows."""
    found = [{"properties": schema.get("properties", {}), "required": schema.get("required", [])}]
    factors = [[part] for part in schema.get("allOf", [])]
    factors += [[named[referent(schema)]]] if "$ref" in schema else []
    factors += [choices(schema)] if choices(schema) else []
    for factor in factors:
        found = [
            {"properties": one["properties"] | other["properties"], "required": one["required"] + other["required"]}
            for one in found
            for choice in factor
            for other in shapes(choice, named)
        ]
    return found


def flattened(named: dict[str, Schema]) -> Iterator[tuple[str, Schema]]:
    """The named schemas, with each union of objects split into types that are named for their tags."""
    for name, schema in named.items():
        if not any("properties" in part for part in [schema, *choices(schema)]):
            yield name, schema
            continue
        kinds = shapes(schema, named)
        if len(kinds) == 1:
            yield name, kinds[0] | {"description": schema.get("description")}
            continue
        members = []
        for kind in kinds:
            tags = [field["const"] for field in kind["properties"].values() if field is not True and "const" in field]
            member = "".join(word.title() for word in re.split(r"[\W_]", " ".join(tags or kind["required"]))) + name
            members.append({"$ref": member})
            yield member, kind
        yield name, {"oneOf": members, "description": schema.get("description")}


@dataclass
class Language:
    plain: dict[str, str]
    anything: str
    literal: str
    list_of: str
    map_of: str

    def members(self, schema: Schema | bool) -> list[str]:
        """The members of the union that the schema stands for."""
        if isinstance(schema, bool):
            return [self.anything]
        if "properties" in schema or "allOf" in schema:
            raise ValueError(f"Give this schema a name of its own: {schema}")
        if "$ref" in schema:
            return [referent(schema)]
        if choices(schema):
            return [member for choice in choices(schema) for member in self.members(choice)]
        if "const" in schema or "enum" in schema:
            values = schema.get("enum") or [schema["const"]]
            return [self.plain["null"] if v is None else self.literal.format(json.dumps(v)) for v in values]
        kinds = schema.get("type", [])
        return [self.of_kind(kind, schema) for kind in ([kinds] if isinstance(kinds, str) else kinds)] or [
            self.anything
        ]

    def of_kind(self, kind: str, schema: Schema) -> str:
        if kind == "array":
            return self.list_of.format(self.type(schema.get("items", True)))
        if kind == "object":
            return self.map_of.format(self.type(schema.get("additionalProperties", True)))
        return self.plain[kind]

    def type(self, schema: Schema | bool) -> str:
        return " | ".join(self.members(schema))


TYPESCRIPT = Language(
    {"string": "string", "integer": "number", "number": "number", "boolean": "boolean", "null": "null"},
    *("unknown", "{}", "Array<{}>", "Record<string, {}>"),
)
PYTHON = Language(
    {"string": "str", "integer": "int", "number": "float", "boolean": "bool", "null": "None"},
    *("Any", "Literal[{}]", "list[{}]", "dict[str, {}]"),
)


def comment(schema: Schema | bool, form: str) -> list[str]:
    text = "" if isinstance(schema, bool) else schema.get("description") or ""
    return [form.format(line) for line in textwrap.wrap(text.replace("*/", "* /"), WIDTH - len(form))]


def typescript(types: dict[str, Schema]) -> list[str]:
    lines = [f"// {NOTE}"]
    for name, schema in types.items():
        lines += ["", *comment(schema, "/** {} */")]
        if "properties" not in schema:
            lines.append(f"export type {name} =\n  | " + "\n  | ".join(TYPESCRIPT.members(schema)) + ";")
            continue
        lines.append(f"export interface {name} {{")
        for key, field in schema["properties"].items():
            mark = "" if key in schema["required"] else "?"
            lines += [*comment(field, "  /** {} */"), f"  {key}{mark}: {TYPESCRIPT.type(field)};"]
        lines.append("}")
    return lines


def python(types: dict[str, Schema]) -> list[str]:
    lines = [f'"""{NOTE}"""', "", "from typing import Any, Literal, NotRequired, TypeAlias, TypedDict"]
    written: set[str] = set()

    def write(name: str) -> None:
        """After the types that it names, so that no annotation need be quoted."""
        if name in written:
            return
        written.add(name)
        schema = types[name]
        for needed in re.findall(r'"\$ref": "(?:[^"]*/)?(\w+)"', json.dumps(schema)):
            write(needed)
        lines.extend(["", "", *comment(schema, "# {}")])
        if "properties" not in schema:
            lines.append(f"{name}: TypeAlias = (\n    " + "\n    | ".join(PYTHON.members(schema)) + "\n)")
            return
        lines.append(f"class {name}(TypedDict):")
        for key, field in schema["properties"].items():
            form = "{}" if key in schema["required"] else "NotRequired[{}]"
            lines.extend([*comment(field, "    # {}"), f"    {key}: {form.format(PYTHON.type(field))}"])

    for name in types:
        write(name)
    return lines


TARGETS: dict[str, Callable[[dict[str, Schema]], list[str]]] = {
    "typescript/src/types.ts": typescript,
    "python/src/toprope/types.py": python,
}


def main() -> None:
    document = json.loads((SDK.parent / "docs/openapi.json").read_bytes())
    types = dict(flattened(document["components"]["schemas"]))
    for path, render in TARGETS.items():
        source = ("\n".join(render(types)) + "\n").encode()
        if "--check" not in sys.argv:
            (SDK / path).write_bytes(source)
        elif (SDK / path).read_bytes() != source:
            sys.exit(f"sdk/{path} is stale: run `python3 sdk/generate.py`.")


if __name__ == "__main__":
    main()
