"""What the parts of the emulator raise. The scheduler adds the place and makes it a LaunchError."""


class Fault(Exception):
    """A kernel did something wrong, or something that the emulator cannot vouch for."""

    def __init__(self, message: str, lane: int | None = None) -> None:
        super().__init__(message)
        self.lane = lane
