"""Sphinx's settings. Build the site with ``sphinx-build -W docs build/html``; it needs no network.

The pages are Markdown that a Git host can show too. Those in ``reference/`` are Jinja templates,
which are filled from the package itself.
"""

import inspect
import re
from pathlib import Path

import click
from docutils import nodes
from jinja2 import Template
from latex2mathml.converter import convert
from sphinx.application import Sphinx
from sphinx.writers.html5 import HTML5Translator

import prof_hm
from prof_hm.cli import COMMANDS, group

project, author, release = "prof_hm", "The prof_hm developers", prof_hm.__version__
copyright = author
extensions = ["myst_parser", "sphinx.ext.autodoc"]

myst_enable_extensions, myst_fence_as_directive = ["dollarmath"], ["math"]
myst_heading_anchors = 3
smartquotes = False  # they would turn an option's -- into a dash

default_role, add_module_names = "py:obj", False
autodoc_typehints, autodoc_preserve_defaults = "none", True

html_theme, html_title, html_math_renderer = "furo", f"prof_hm {release}", "mathml"
html_copy_source = False
html_static_path, html_css_files = ["reference/site.css"], ["site.css"]

NAMES = {name: getattr(prof_hm, name) for name in sorted(prof_hm.__all__)}
PUBLIC = "|".join(NAMES)
MANUAL = "".join(page.read_text("utf-8") for page in Path(__file__).parent.glob("*.md"))
MANUAL += "".join(found.__doc__ for found in NAMES.values())


def members(found: type) -> list[str]:
    """List the methods and properties that users are told of elsewhere. The rest are internal."""
    return [
        name
        for name, member in vars(found).items()
        if hasattr(member, "__get__") and member.__doc__ and not name.startswith("_")
        if f"`{name}`" in found.__doc__ or re.search(rf"\.{name}\b|`{name}\(", MANUAL)
    ]


def help_of(name: str) -> str:
    """Return what a command's --help prints."""
    command = group.get_command(click.Context(group), name)
    settings = command.context_settings | {"terminal_width": 88}
    return command.get_help(click.Context(command, info_name=f"prof-hm {name}", **settings))


def prepare(app: Sphinx, page: str, source: list[str]) -> None:
    """Fill the reference's templates, and link to them from the other pages."""
    text = source[0].replace("../data/lep/CREDITS.md", "reference/credits.md")
    if page.startswith("reference/"):
        tools = {"inspect": inspect, "members": members, "help_of": help_of}
        text = Template(text).render(tools, names=NAMES, commands=sorted(COMMANDS))
    elif page == "python-api":
        # A table's first column names commands, some of which share a function's name.
        text = re.sub(rf"(?m)(?<!^\| )`({PUBLIC})`", r"{py:obj}`~prof_hm.\1`", text)
    source[0] = text


def docstring(
    app: Sphinx, kind: str, name: str, found: object, options: object, lines: list[str]
) -> None:
    """Mark up NumPy's sections. Napoleon would misread an entry that describes several names."""
    text, *parts = re.split(r"(?m)^(\w+)\n-{3,}\n", "\n".join(lines))
    for title, body in zip(parts[::2], parts[1::2], strict=True):
        if title in ("Parameters", "Attributes"):
            body = re.sub(
                r"(?m)^\S.*(?=\n )", lambda x: re.sub(r"[*\w]+", r"``\g<0>``", x[0]), body
            )
        elif title == "Returns":
            body = re.sub(rf"(?m)^(\w+ : )?(list of )?({PUBLIC})$", r"\n\1\2`\3`", body)
        text += f".. rubric:: {title}\n\n{body}"
    lines[:] = [*text.splitlines(), ""]


def signature(
    app: Sphinx, kind: str, name: str, found: object, options: object, text: str, returns: str
) -> tuple[str, None] | None:
    """Leave out the constructor of a class that users only get back as a result."""
    is_result = kind == "class" and "Parameters\n" not in found.__doc__
    return ("", None) if text and is_result else None


def math(html: HTML5Translator, node: nodes.Element) -> None:
    """Write a formula as MathML, which browsers draw without fetching a script."""
    block = isinstance(node, nodes.math_block)
    formula = convert(node.astext(), display="block" if block else "inline")
    formula = formula.replace("<mi>ln</mi>", '<mo lspace="0.17em" rspace="0.17em">ln</mo>')
    html.body.append(f'<div class="math">{formula}</div>' if block else formula)
    raise nodes.SkipNode


def setup(app: Sphinx) -> None:
    app.add_html_math_renderer("mathml", (math, None), (math, None))
    app.connect("source-read", prepare)
    app.connect("autodoc-process-docstring", docstring)
    app.connect("autodoc-process-signature", signature)
