"""What each layer is to its model, as the builder recorded it. Names are only storage keys."""

from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Part:
    """`owner` is a stream or, with a capital, something that the streams share.

    A `head` depends on the classes. A recipe may let `fast` parts learn at a higher rate.
    """

    owner: str
    role: str
    head: bool = False
    fast: bool = False

    @property
    def mixes_classes(self) -> bool:
        """Whether it takes class scores too."""
        return self.role == "late-scores"


@dataclass
class Parts:
    """A model's layers and components, by name."""

    named: dict[str, Part] = field(default_factory=dict)

    def of(self, owner: str) -> Owner:
        return Owner(self, owner)

    def find(self, owner: str | None, role: str) -> str | None:
        own = (
            name for name, part in self.named.items() if (part.owner, part.role) == (owner, role)
        )
        return next(own, None)


@dataclass(frozen=True)
class Owner:
    """Calling it records a part, and gives the name for its layer."""

    parts: Parts
    name: str
    prefix: str = ""

    def __call__(self, role: str = "", *, head: bool = False, fast: bool = False) -> str:
        role = "-".join(filter(None, (self.prefix, role)))
        name = "-".join(filter(None, (self.name, role)))
        self.parts.named[name] = Part(self.name, role, head, fast)
        return name

    def within(self, prefix: str) -> Owner:
        return Owner(self.parts, self.name, prefix)


def fits(source: Any, layer: Any) -> bool:
    """Whether one layer's weights can be copied into another."""
    return [each.shape for each in source.weights] == [each.shape for each in layer.weights]
