from convfast._engine.ops.pool.pooling import Pooling

class Ranking(Pooling):
    def __init__(self, quantile: float, picks: bool, *arguments: object) -> None: ...
