"""The ways to run the recursions over a piece, and the plan that chooses among them."""

from fasthmm.inference.batch import Batch, Piece
from fasthmm.inference.engines.engine import Engine
from fasthmm.inference.engines.lanes import Lanes
from fasthmm.inference.engines.logs import Logs
from fasthmm.inference.engines.rows import Registers, Sparse, Tiles
from fasthmm.inference.engines.short import Short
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


def plan(batch: Batch, piece: Piece) -> Engine:
    """Choose the engine for a piece, by the data and the model alone."""
    for engine in () if batch.in_logs else ENGINES:
        if engine.suits(batch, piece):
            return engine
    return LOGS
