"""docs/methods.md lists every method that ships, and says of it what its spec says."""

import re
from pathlib import Path

import pytest

import knockoff_plugins as kp

PAGE = (Path(__file__).parents[2] / "docs/methods.md").read_text(encoding="utf-8")
SHIPPED = [spec for spec in [*kp.list_statistics(), *kp.list_samplers()] if spec.provider in ("builtin", "r")]
LETTERS = dict(zip("CBMNS", kp.RESPONSES, strict=True))


@pytest.mark.parametrize("spec", SHIPPED, ids=lambda spec: spec.name)
def test_a_table_row_agrees_with_the_spec(spec):
    rows = [[cell.strip() for cell in line.split("|")[1:]] for line in PAGE.splitlines() if line[:1] == "|"]
    row = next((row for row in rows if f"`{spec.name}`" in row[0]), None)
    assert row, f"{spec.name} is missing from docs/methods.md"
    if spec.role == "sampler":
        assert spec.kind.replace("_x", "-X") in row[1]
        return
    assert {LETTERS[letter] for letter in row[1].split()} == spec.responses
    assert row[2].split()[0] == ("yes" if spec.sufficient else "with" if spec.sufficient_when else "no")
    assert spec.provider == "r" or row[3] == spec.contrast.replace("_", " ")


@pytest.mark.parametrize("spec", [s for s in SHIPPED if s.provider == "builtin"], ids=lambda spec: spec.name)
def test_a_section_names_every_option(spec, require):
    section = re.search(rf"^### [^\n]*`{spec.name}`.*?(?=^##|\Z)", PAGE, re.MULTILINE | re.DOTALL)
    assert section, f"{spec.name} has no section in docs/methods.md"
    require(not spec.unavailable, f"{spec.name} {spec.unavailable}")
    assert [each.name for each in spec.parameters() if not re.search(f"`{each.name}[`=]", section[0])] == []
