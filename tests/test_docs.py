"""The examples in the manual and in docstrings run, and the manual's links and lists are complete."""

import doctest
import importlib
import re
import shlex
import shutil
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

import knockoff_plugins as kp
from knockoff_plugins.cli import main
from knockoff_plugins.contract.registry import registry

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
PACKAGES = [
    ROOT / "knockoff_plugins",
    ROOT / "plugins/knockoff_builtin",
    ROOT / "plugins/knockoff_genetics",
    ROOT / "r_bridge/knockoff_r",
]
BLOCK = re.compile(r"^```(.*)\n((?s:.*?))^```$", re.MULTILINE)
# Pages that make their own files, so that their command lines can run too.
WITH_COMMANDS = ("cli.md", "quickstart.md")


def read(path):
    return path.read_text(encoding="utf-8")


def modules_with_examples():
    for package in PACKAGES:
        for path in sorted(package.rglob("*.py")):
            if ">>> " in read(path):
                yield ".".join(path.relative_to(package.parent).with_suffix("").parts).removesuffix(
                    ".__init__"
                )


@pytest.fixture
def sandbox(tmp_path, monkeypatch, request, require):
    """Skips an example that needs what is absent, and undoes what an example leaves behind."""

    def prepare(code):
        if re.search(r"load_(hiv|combo)", code):  # Without the folder, it would download.
            monkeypatch.setenv("KNOCKOFF_DATA", str(request.getfixturevalue("data_dir").resolve()))
        if "pbcseq.csv" in code:
            shutil.copy(request.getfixturevalue("data_dir") / "tables" / "pbcseq.csv", tmp_path)
        for spec in [*kp.list_samplers(), *kp.list_statistics()]:
            if f'"{spec.name}"' in code or (spec.name == "r_fixed" and "knockoff_r" in code):
                require(not spec.unavailable, f"{spec.name} {spec.unavailable}")
        monkeypatch.chdir(tmp_path)

    plt.switch_backend("agg")
    yield prepare
    registry.cache_clear()
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_of_a_page(page, sandbox):
    text, namespace = read(page), {"__name__": "__main__"}
    kinds = ("python", "sh") if page.name in WITH_COMMANDS else ("python",)
    blocks = [block for block in BLOCK.finditer(text) if block[1].strip() in kinds]
    if not blocks:
        pytest.skip("no examples to run")
    sandbox("".join(block[2] for block in blocks))
    for block in blocks:
        if block[1].strip() == "python":
            # The blank lines make a traceback give the page's own line numbers.
            exec(compile("\n" * text.count("\n", 0, block.start(2)) + block[2], page, "exec"), namespace)
            continue
        for line in block[2].replace("\\\n", " ").splitlines():
            program, *arguments = shlex.split(line, comments=True)
            assert (program, main(arguments)) == ("knockoffs", 0), line


@pytest.mark.parametrize("name", list(modules_with_examples()))
def test_examples_in_docstrings(name, sandbox):
    module = importlib.import_module(name)
    tests = [test for test in doctest.DocTestFinder().find(module) if test.examples]
    assert tests
    sandbox(
        "".join(each.source for test in tests for each in test.examples if not each.options.get(doctest.SKIP))
    )
    runner = doctest.DocTestRunner(verbose=False, optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
    assert [test.name for test in tests if runner.run(test).failed] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", read(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_links_between_pages_lead_somewhere():
    broken = []
    for page in PAGES:
        for link in re.findall(r"\]\(([^):\s]+)\)", BLOCK.sub("", read(page))):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {link}")
    assert not broken, "\n".join(broken)


@pytest.mark.parametrize("module", ["", ".datasets", ".testing", ".plots"])
def test_every_public_name_is_in_the_reference(module):
    names, manual = importlib.import_module(f"knockoff_plugins{module}").__all__, read(ROOT / "docs/api.md")
    assert [name for name in names if not re.search(rf"`(kp\.)?{name}\b", manual)] == []
