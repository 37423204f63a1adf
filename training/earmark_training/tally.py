"""The speed and the mean losses between two reports."""

import time

from torch import Tensor


class Tally:
    def __init__(self) -> None:
        self.started, self.steps, self.hours = time.monotonic(), 0, 0.0
        # They stay on the device, so that no step waits for it.
        self.losses: dict[str, Tensor] = {}

    @property
    def seconds(self) -> float:
        return time.monotonic() - self.started

    def add(self, hours: float, losses: dict[str, Tensor]) -> None:
        self.steps += 1
        self.hours += hours
        self.losses = {name: loss + self.losses.get(name, 0) for name, loss in losses.items()}

    def means(self) -> dict[str, float]:
        losses = {name: round(total.item() / self.steps, 2) for name, total in self.losses.items()}
        return {"speed": round(self.hours * 3600 / self.seconds, 1)} | losses
