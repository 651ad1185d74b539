"""`isopt solvers`."""

from isopt.cli._options import Json


def solvers(as_json: Json = False) -> None:
    """List the solvers that are installed, and how to get the rest."""
    from isopt._documents import to_json
    from isopt.solvers._catalogue import HOW_TO_INSTALL, is_installed

    found = {name: {"installed": is_installed(name), "how_to_install": how} for name, how in HOW_TO_INSTALL.items()}
    if as_json:
        print(to_json("solvers", {"solvers": found}))
        return
    for name, facts in found.items():
        print(f"{name:8}" + ("installed" if facts["installed"] else f"not installed: {facts['how_to_install']}"))
    print("\nChoose one with --solver. The default is highs. The pip builds of gurobi and cplex limit a model's size.")
