"""Tables, and the marked blocks of a page that hold them."""

import re
from collections.abc import Iterable, Sequence


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def with_block(text: str, name: str, parts: Iterable[str]) -> str:
    """The text, with what lies between `<!-- results: NAME -->` and `<!-- end -->` replaced."""
    start, end = f"<!-- results: {name} -->", "<!-- end -->"
    block = "\n\n".join([start, *parts, end])
    text, found = re.subn(f"{re.escape(start)}.*?{end}", lambda _: block, text, flags=re.DOTALL)
    if found != 1:
        raise ValueError(f"the page must have one {start}")
    return text
