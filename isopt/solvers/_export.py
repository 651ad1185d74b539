"""Writing an instance as an LP or MPS file."""

from pathlib import Path

from pyomo.core import ConcreteModel, Objective, maximize, minimize
from pyomo.core.base.label import AlphaNumericTextLabeler, ShortNameLabeler

from isopt.solvers._protocol import one_at_a_time
from isopt.storage import atomic_path


@one_at_a_time
def write_model(instance: ConcreteModel, path: Path) -> None:
    """The extension chooses the format.

    glpsol and cbc read no objective sense from an MPS file, so there a maximum is written as the minimum of
    the negated objective.
    """
    options = {"labeler": ShortNameLabeler(80, "_", labeler=AlphaNumericTextLabeler(), caseInsensitive=True)}
    if path.suffix == ".mps":
        instance = instance.clone()
        for objective in instance.component_data_objects(Objective, active=True):
            if objective.sense == maximize:
                objective.expr, objective.sense = -objective.expr, minimize
        options["skip_objective_sense"] = True
    with atomic_path(path) as scratch:
        instance.write(str(scratch), io_options=options)
