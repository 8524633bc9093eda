"""The HTTP API's types in TypeScript, against which the live page is checked.

python -m oeelm.server.http.typescript > service/oeelm/server/page/api.d.ts
"""

import json

from msgspec import inspect as types

from oeelm.model import ModelSpec
from oeelm.server.http import routes  # noqa: F401, which fills the table
from oeelm.server.http.openapi import message_types

# The browser has types of these names.
_RENAMED = {"Event": "ModelEvent", "Body": "RobotBody"}
_SIMPLE = {
    types.BoolType: "boolean",
    types.IntType: "number",
    types.FloatType: "number",
    types.StrType: "string",
    types.NoneType: "null",
}


def declarations() -> str:
    interfaces: dict[str, str] = {}

    def of(kind: types.Type) -> str:
        match kind:
            case types.Metadata(extra={"typescript": str(written)}):
                return written
            case types.Metadata(type=inner):
                return of(inner)
            case types.UnionType(types=members):
                return " | ".join(dict.fromkeys(map(of, members)))
            case types.LiteralType(values=values):
                return " | ".join(map(json.dumps, values))
            case types.CollectionType(item_type=item):
                return f"Array<{of(item)}>"
            case types.DictType(value_type=value):
                return f"Record<string, {of(value)}>"
            case types.StructType() | types.DataclassType():
                return interface(kind)
        return _SIMPLE.get(type(kind), "any")

    def interface(kind: types.StructType | types.DataclassType) -> str:
        name = _RENAMED.get(kind.cls.__name__, kind.cls.__name__)
        omits = isinstance(kind, types.StructType) and kind.cls.__struct_config__.omit_defaults
        lines = [
            f"  {each.name}{'?' * (omits and not each.required)}: {of(each.type)};\n"
            for each in kind.fields
        ]
        interfaces[name] = f"interface {name} {{\n{''.join(lines)}}}\n"
        return name

    for kind in types.multi_type_info([ModelSpec, *message_types()]):
        of(kind)
    return "\n".join(interfaces[name] for name in sorted(interfaces))


if __name__ == "__main__":
    print(declarations(), end="")
