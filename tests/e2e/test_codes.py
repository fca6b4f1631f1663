"""The codes in the header, their names in the library and the lists in docs/scripting.md are the same."""

import re

import pytest

from tests.support.paths import ROOT


@pytest.mark.parametrize(
    ("enum", "heading"), [("Reason", "Reasons"), ("NoticeCode", "Notices"), ("ErrorCode", "Errors")]
)
def test_each_code_is_named_and_documented(enum, heading):
    header = (ROOT / "include/ptx/ptx.hpp").read_text()
    enumerators = re.findall(r"\w+", re.search(rf"enum class {enum} \{{(.*?)\}}", header, re.DOTALL)[1])
    library = (ROOT / "common/base/codes.cpp").read_text()
    assert re.findall(r'"(\w+)"', re.search(rf"code_name\({enum} code\)(.*?);", library, re.DOTALL)[1]) == enumerators

    section = (ROOT / "docs/scripting.md").read_text().partition(f"### {heading}\n")[2].partition("\n#")[0]
    assert sorted(re.findall(r"^- `(\w+)`: ", section, re.MULTILINE)) == sorted(set(enumerators) - {"none"})
