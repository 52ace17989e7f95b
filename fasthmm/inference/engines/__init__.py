"""The ways to run the recursions over a piece, and the plan that chooses among them."""

from fasthmm.inference.batch import Batch, Piece
from fasthmm.inference.engines.engine import Engine
from fasthmm.inference.engines.lanes import Lanes
from fasthmm.inference.engines.logs import Logs
from fasthmm.inference.engines.rows import Registers, Sparse, Tiles
from fasthmm.inference.engines.short import Short
from fasthmm.inference.engines.stepwise import Stepwise, StepwiseLogs
from fasthmm.inference.engines.stretches import LaneStretches, TileStretches

#: The first that suits a piece takes it.
ENGINES: tuple[Engine, ...] = (
    Lanes(),
    Short(),
    LaneStretches(),
    Registers(),
    TileStretches(),
    Tiles(),
    Sparse(),
)
#: Takes whatever the others cannot vouch for.
LOGS = Logs()
#: The same two roles, where each step has its own transitions.
STEPWISE, STEPWISE_LOGS = Stepwise(), StepwiseLogs()


def in_logs(batch: Batch) -> Logs | StepwiseLogs:
    """The engine that vouches for every piece of a batch."""
    return STEPWISE_LOGS if batch.transitions.stepwise else LOGS


def plan(batch: Batch, piece: Piece) -> Engine:
    """Choose the engine for a piece, by the data and the model alone."""
    for engine in () if batch.in_logs else (STEPWISE,) if batch.transitions.stepwise else ENGINES:
        if engine.suits(batch, piece):
            return engine
    return in_logs(batch)
