"""Prints all that pyproject.toml requires, with each lower bound made exact, for `make oldest`."""

import tomllib
from pathlib import Path

if __name__ == "__main__":
    declared = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))
    requirements = {*declared["build-system"]["requires"], *declared["project"]["dependencies"]}
    requirements.update(*declared["project"]["optional-dependencies"].values())
    for requirement in sorted(requirements):
        print(requirement.replace(">=", "=="))
    print("pyparsing<3.3")  # later ones warn of calls in old matplotlib, and warnings fail tests
