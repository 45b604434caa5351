"""Print how many tests of a JUnit report passed, and how many did not."""

import sys
from xml.etree import ElementTree

cases = list(ElementTree.parse(sys.argv[1]).iter("testcase"))
bad = sum(
    any(child.tag in ("failure", "error", "skipped") for child in case)
    for case in cases
)
print(len(cases) - bad, bad)
