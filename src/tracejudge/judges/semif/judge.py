"""`semif` as the server sees it. PyTorch and the model live in a child process."""

import importlib.util
import json
from pathlib import Path

from tracejudge.domain.answers import Verdict
from tracejudge.domain.questions import Content, Questions
from tracejudge.judges.process import ModelProcess
from tracejudge.judges.protocol import JudgeInfo, NotReady
from tracejudge.judges.semif import prompt
from tracejudge.judges.semif.settings import SemifSettings

# One state in the model and the next at its door.
_INFO = JudgeInfo(name="semif", limits=prompt.LIMITS, capacity=2)


class SemifJudge:
    def __init__(self, settings: SemifSettings | None = None) -> None:
        self.settings = settings or SemifSettings()
        self._process: ModelProcess[tuple[Content, Questions], Verdict] = ModelProcess(
            self.settings.model, "tracejudge.judges.semif.engine:load", self.settings
        )

    @property
    def info(self) -> JudgeInfo:
        return _INFO

    def is_downloaded(self) -> bool:
        """Whether the weights are on this machine. It asks nothing of the network."""
        from huggingface_hub import try_to_load_from_cache

        model = self.settings.model
        if Path(model).is_dir():
            return True
        try:
            files = {"model.safetensors"}
            index = try_to_load_from_cache(model, "model.safetensors.index.json")
            if isinstance(index, str):  # it comes first, so a broken download leaves it behind
                files = set(json.loads(Path(index).read_bytes())["weight_map"].values())
            return all(isinstance(try_to_load_from_cache(model, name), str) for name in files)
        except ValueError:  # no model's name, such as a folder that is missing
            return False

    async def prepare(self) -> None:
        """Download and load the model now, with progress bars on standard error."""
        if self._process.pid is None and not importlib.util.find_spec("transformers"):
            raise NotReady("The judge semif needs its extra: pip install 'tracejudge[semif]'")
        await self._process.start()

    async def judge(self, state: Content, questions: Questions, *, fresh: bool = False) -> Verdict:
        _INFO.limits.check(questions, _INFO.name)
        await self.prepare()
        return await self._process.ask((state, questions))

    async def close(self) -> None:
        await self._process.close()
