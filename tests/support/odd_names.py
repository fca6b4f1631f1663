"""Names that the disks of Windows cannot hold, with the substitutes that they arrive under."""

from pathlib import Path

from tests.support.trees import make_tree

SUBSTITUTES = {
    "22:00:00/model.pt": "22\uff1a00\uff1a00/model.pt",
    "..\\..\\outside": "..\uff3c..\uff3coutside",
    "C:x": "C\uff1ax",
    "aux.json": "_aux.json",
    "dot.": "dot\uff0e",
    "space ": "space\u2420",
    "PTX-PA~1/ledger": "PTX-PA\uff5e1/ledger",
    'why?<*>|"': "why\uff1f\uff1c\uff0a\uff1e\uff5c\uff02",
}


def make_odd_names(root: Path) -> Path:
    """Each file holds its own name."""
    return make_tree(root, {name: name.encode() for name in SUBSTITUTES})


def origins_of(copy: Path) -> dict[str, str]:
    """What SUBSTITUTES would be, if this copy of make_odd_names() is right."""
    return {path.read_text(): str(path.relative_to(copy)) for path in copy.rglob("*") if path.is_file()}
