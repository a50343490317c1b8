"""Sphinx's settings for the manual, which `make docs` builds."""

import re

import knockoff_plugins

project = "knockoff-plugins"
copyright = author = "The knockoff-plugins developers"
release = knockoff_plugins.__version__

extensions = [
    "myst_parser",
    "sphinx.ext.autodoc",
    "sphinx.ext.autosummary",
    "sphinx.ext.napoleon",
    "sphinx_gallery.gen_gallery",
]
templates_path = exclude_patterns = ["templates"]
html_theme = "furo"
html_title = f"{project} {release}"
html_copy_source = False

# Pages are plain Markdown, with the anchors that a repository's web view gives them.
myst_heading_anchors = 4
default_role = "py:obj"
# One entry of ours may describe several names, which only this style of list shows rightly.
napoleon_custom_sections = [("Attributes", "params_style")]
napoleon_use_param = napoleon_use_rtype = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"

sphinx_gallery_conf = {
    "examples_dirs": "../examples",
    "gallery_dirs": "examples",
    "filename_pattern": "",
    "within_subsection_order": "FileNameSortKey",
    "download_all_examples": False,
    "notebook_extensions": set(),
    "write_computation_times": False,
    "run_stale_examples": True,
    "min_reported_time": 600,
    "show_signature": False,
    "abort_on_example_error": True,
}


def plain_bars(app, what, name, thing, options, lines):
    """In our docstrings |z| is an absolute value, not one of reStructuredText's substitutions."""
    lines[:] = [re.sub(r"(`+.*?`+)|\|", lambda found: found[1] or r"\|", line) for line in lines]


def setup(app):
    app.connect("autodoc-process-docstring", plain_bars)
