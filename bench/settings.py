"""What the command line asked for."""

import dataclasses
from collections.abc import Iterable
from pathlib import Path


@dataclasses.dataclass(frozen=True)
class Settings:
    device: str
    cases: list[str] | None
    peers: list[str] | None
    repeats: int
    data: Path

    def chosen_cases(self, known: Iterable[str]) -> list[str]:
        return [name for name in known if self.cases is None or name in self.cases]

    def chosen_peers(self, known: Iterable[str], default: Iterable[str]) -> list[str]:
        return list(default) if self.peers is None else [name for name in known if name in self.peers]
