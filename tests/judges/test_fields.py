import base64
import random

import pytest

from tracejudge.judges.fields import without_media

IMAGE = random.Random(0).randbytes(3_001)


@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes])
@pytest.mark.parametrize(("prefix", "kind"), [("", "file"), ("data:image/png;base64,", "image")])
def test_media_is_replaced_however_its_base64_is_written(encode, prefix, kind):
    state = f"See {prefix}{encode(IMAGE).decode().strip()} here"
    assert without_media(state) == (f"See [{kind} omitted] here", 1)
