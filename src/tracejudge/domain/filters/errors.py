"""How a bad filter is reported."""

from tracejudge.domain.errors import Invalid


class BadFilter(Invalid):
    def __init__(self, problem: str, position: int) -> None:
        super().__init__(problem, position)
        self.problem = problem
        self.position = position
        """An index into the filter's text."""

    def __str__(self) -> str:
        return f"Bad filter at character {self.position + 1}: {self.problem}"
