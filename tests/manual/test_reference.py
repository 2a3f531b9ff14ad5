"""The reference holds every public name, and each class has an example that runs."""

import doctest
import inspect
import re
from importlib import import_module

from tests.manual.pages import DOCS, ROOT, text

MODULES = ["gradcombine", "topicmodels", "topicmodels.metrics", "toy"]
EXPORTED = {
    f"{module}.{name}": getattr(import_module(module), name)
    for module in MODULES
    for name in import_module(module).__all__
}
PUBLIC = {name: each for name, each in EXPORTED.items() if not inspect.ismodule(each)}
CLASSES = {name: each for name, each in PUBLIC.items() if inspect.isclass(each)}
LISTED = [
    name
    for page in (DOCS / "reference").glob("*.md")
    for name in re.findall(r"^::: (\S+)", text(page), re.M)
]


def test_it_lists_each_public_name_once():
    integrations = {name for name in LISTED if ".integrations." in name}
    assert sorted(set(LISTED) - integrations) == sorted(PUBLIC)
    assert len(set(LISTED)) == len(LISTED)
    files = (ROOT / "gradcombine" / "integrations").glob("[!_]*.py")
    assert {name.split(".")[2] for name in integrations} == {path.stem for path in files}


def test_every_class_has_an_example():
    """pytest runs the packages' doctests, so an example that is not skipped is a tested one."""

    def runs(docstring):
        examples = doctest.DocTestParser().get_examples(docstring or "")
        return any(doctest.SKIP not in example.options for example in examples)

    assert [name for name, each in CLASSES.items() if not runs(each.__doc__)] == []
