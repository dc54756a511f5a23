import asyncio

import pytest
from tokenizers import Tokenizer

from tracejudge.judges.local import LocalJudge, LocalSettings
from tracejudge.judges.local.weights import converted


@pytest.fixture(scope="session")
def small():
    return LocalSettings(model="google/flan-t5-small")


@pytest.fixture(scope="session")
def tokenizer(small):
    folder = converted(small.model, small.cache_dir, "t5")
    return Tokenizer.from_file(str(folder / "tokenizer.json"))


@pytest.fixture(scope="module")
def judge(small):
    judge = LocalJudge(small)
    yield judge
    asyncio.run(judge.close())
