"""`--set KEY=VALUE`."""

from typing import Any

from nncli.base.options import OFF, ON, Override
from nncli.config.document import MAX_DEPTH, Document, Location, dotted, parse
from nncli.errors import ConfigError


def apply(document: Document, setting: str) -> None:
    key, equals, text = setting.partition("=")
    parts = key.strip().split(".")
    if not equals or not all(parts) or len(parts) > MAX_DEPTH:
        raise ConfigError(f"--set {setting}: should be KEY=VALUE, as in training.epochs=5.")
    parsed = parse(text, f"--set {key}", Override)
    document.duplicates += parsed.duplicates
    document.value = _with(document.value, parts, parsed.value, (), document)


def _with(node: Any, parts: list[str], value: Any, location: Location, document: Document) -> Any:
    """`node`, with `value` at the end of the path `parts`."""
    if not parts:
        document.overridden.add(location)
        return value
    part, rest = parts[0], parts[1:]
    if isinstance(node, list) or (node is None and location[-1:] == ("layers",)):
        node = node or []
        count = len(node)
        if part not in map(str, range(-count, count)):
            entries = f"entries 0 to {count - 1}" if count else "no entries in this config"
            raise ConfigError(
                f"--set {dotted((*location, part))}: {dotted(location)} has {entries}."
            )
        index = int(part) % count
        node[index] = _with(node[index], rest, value, (*location, index), document)
        return node
    mapping = _spelled_out(node)
    if part not in mapping:
        document.overridden.add((*location, part))
    mapping[part] = _with(mapping.get(part), rest, value, (*location, part), document)
    return mapping


def _spelled_out(node: Any) -> dict[str, Any]:
    """The mapping that a shorthand stands for."""
    if isinstance(node, dict):
        return node
    if node is None or node.lower() in ON + OFF:
        return {}
    return {"units" if node.isdigit() else "type": node}
