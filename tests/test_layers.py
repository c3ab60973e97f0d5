import ast

from helpers import ROOT

import prof_hm

LAYERS = [
    "core",
    "formats",
    "surrogates",
    "likelihood sampling",
    "tuning matching",
    "design",
    "api",
    "results",
    "campaign",
    "plots",
    "cli",
]


def test_imports_point_one_way():
    rank = {name: i for i, names in enumerate(LAYERS) for name in names.split()}
    for file in (ROOT / "prof_hm").rglob("*.py"):
        if file.parent.name == "prof_hm" and file.name.startswith("_"):
            continue
        own = file.relative_to(ROOT / "prof_hm").parts[0].removesuffix(".py")
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [
                    f"{getattr(node, 'module', '')}.{a.name}".strip(".").split(".")
                    for a in node.names
                ]
                for top, *rest in names:
                    if top == "prof_hm" and (rest or own != "cli"):
                        assert rest[0] == own or rank[rest[0]] < rank[own], (
                            f"{file} imports {rest[0]}"
                        )
                    assert top not in ("click", "rich") or own == "cli", file
                    assert top != "matplotlib" or own == "plots", file


def test_every_public_name_exists():
    assert all(getattr(prof_hm, name) for name in prof_hm.__all__)
