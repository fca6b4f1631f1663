"""The codes in the header, their names in the library and the table in docs/usage.md are the same."""

import re

import pytest

from tests.support.paths import ROOT


@pytest.mark.parametrize(("enum", "use"), [("Reason", "reason"), ("NoticeCode", "notice"), ("ErrorCode", "error")])
def test_each_code_is_named_and_documented(enum, use):
    header = (ROOT / "include/ptx/ptx.hpp").read_text()
    enumerators = re.findall(r"\w+", re.search(rf"enum class {enum} \{{(.*?)\}}", header, re.DOTALL)[1])
    library = (ROOT / "common/base/codes.cpp").read_text()
    assert re.findall(r'"(\w+)"', re.search(rf"code_name\({enum} code\)(.*?);", library, re.DOTALL)[1]) == enumerators

    table = (ROOT / "docs/usage.md").read_text().partition("### Codes")[2].partition("\n#")[0]
    rows = re.findall(r"^\| `(\w+)` \| (.*?) \|", table, re.MULTILINE)
    assert sorted(code for code, uses in rows if use in uses.split(", ")) == sorted(set(enumerators) - {"none"})
