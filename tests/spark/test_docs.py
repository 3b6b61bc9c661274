import re

import pytest

from .servers import ROOT

EXAMPLES = dict(
    re.findall(
        r"## (.*?)\n.*?```python\n(.*?)```", (ROOT / "docs/examples.md").read_text(), re.DOTALL
    )
)


@pytest.mark.parametrize("code", EXAMPLES.values(), ids=list(EXAMPLES))
def test_example_and_its_own_assertion(spark, monkeypatch, code):
    monkeypatch.chdir(ROOT)
    assert "assert " in code
    exec(code, {"spark": spark})
