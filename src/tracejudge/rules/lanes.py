"""Each judge's one lane in this process, shared by everything that asks it in the background."""

from tracejudge.judges.protocol import Judge
from tracejudge.rules.lane import Lane


class Lanes(dict[Judge, Lane]):
    def of(self, judge: Judge) -> Lane:
        if judge not in self:
            self[judge] = Lane(judge)
        return self[judge]
