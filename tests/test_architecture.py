import ast
import re
from pathlib import Path

import spikefast as sf

PACKAGE = Path(sf.__file__).parent
LAYERS = [
    {"_base"},
    {"kernels", "reference", "theory"},
    {"_engine"},
    {"spikes", "hc"},
    {"envelope", "methods", "clusters", "simulate"},
    {"io", "plot", "sklearn", "tl"},
    {"batch"},
    {"cli"},
    {"__init__", "__main__"},
]
LEVEL = {name: level for level, names in enumerate(LAYERS) for name in names}


def test_imports_point_downward():
    """Only a result's `plot` method reaches up, and only when it is called."""
    for path in PACKAGE.rglob("*.py"):
        home = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        text = re.sub(
            r"^ {8}from spikefast\.plot import .*", "", path.read_text(), flags=re.MULTILINE
        )
        for target in set(re.findall(r"from spikefast\.(\w+)", text)) - {home}:
            assert LEVEL[target] < LEVEL[home], f"{path.name} in {home} imports {target}"


def test_the_stub_and_the_api_page_list_every_public_name():
    stub = ast.parse((PACKAGE / "__init__.pyi").read_text()).body
    declared = {node.names[0].name for node in stub if isinstance(node, ast.ImportFrom)}
    assert declared | {"get_include", "__version__"} == set(dir(sf))
    page = (Path(__file__).parents[1] / "docs" / "api.md").read_text()
    names = [
        *sf.__all__,
        *(n for m in (sf.hc, sf.io, sf.methods, sf.plot, sf.simulate) for n in m.__all__),
    ]
    assert [name for name in names if not re.search(rf"`(\w+\.)?{name}\b", page)] == []
