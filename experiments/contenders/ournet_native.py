"""ournet with its compiler imported beforehand, so that the import counts as start-up, as a peer's does."""

import ournet.engines.native.trainer  # noqa: F401
from experiments.contenders.ournet_engines import OurnetTrainer as CompilingTrainer

__all__ = ["CompilingTrainer"]
