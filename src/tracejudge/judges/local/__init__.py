"""The bundled judge: small models on this machine, with no key and no PyTorch."""

from tracejudge.judges.local.judge import LocalJudge
from tracejudge.judges.local.settings import LocalSettings

__all__ = ["LocalJudge", "LocalSettings"]
