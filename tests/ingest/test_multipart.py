import pytest
from hypothesis import given
from hypothesis import strategies as st
from urllib3 import encode_multipart_formdata

from tests.ingest.wire import MULTIPART, multipart, new_id, storable
from tracejudge.domain.errors import Invalid, TooLarge
from tracejudge.domain.runs import Attachment
from tracejudge.ingest.multipart import parts, read_multipart

RUN, OTHER, FEEDBACK = new_id(), new_id(), new_id()
EXTRA = {"metadata": {"thread_id": "t"}}


def read(*given_parts):
    return storable(read_multipart(multipart(*given_parts), MULTIPART))


def test_a_run_is_put_together_from_its_parts():
    batch = read(
        (f"post.{RUN}.inputs", {"question": "退款"}),
        (f"post.{RUN}", {"id": RUN, "name": "ask"}),
        (f"post.{RUN}.extra", EXTRA),
        (f"patch.{RUN}", {"end_time": 1_704_110_400_000}),
        (f"patch.{RUN}.extra", EXTRA),
        (f"patch.{RUN}.error", b"Timeout, written without quotes"),
        (f'attachment.{RUN}.my "best"; photo', b"\r\n\r\n--\xff", "image/png; length=7"),
        (f"feedback.{FEEDBACK}", {"key": "liked", "score": 1, "run_id": RUN}),
    )
    post, patch = batch.runs
    assert (post.posted, post.name, post.inputs) == (True, "ask", {"question": "退款"})
    assert (patch.patched, patch.id, patch.error) == (True, RUN, "Timeout, written without quotes")
    assert post.metadata == patch.metadata == {"thread_id": "t"}
    assert batch.attachments == [
        Attachment(RUN, 'my "best"; photo', "image/png", b"\r\n\r\n--\xff")
    ]
    assert [(each.id, each.key) for each in batch.feedback] == [(FEEDBACK, "liked")]
    assert not batch.rejections


def test_several_patches_to_one_run_stay_in_order():
    batch = read(
        (f"patch.{RUN}", {"name": "first"}),
        (f"patch.{RUN}.inputs", {"a": 1}),
        (f"patch.{RUN}", {"name": "second"}),
        (f"patch.{RUN}.outputs", {"b": 2}),
    )
    assert [(run.name, run.inputs, run.outputs) for run in batch.runs] == [
        ("first", {"a": 1}, None),
        ("second", None, {"b": 2}),
    ]


def test_bad_parts_are_rejected_and_the_rest_kept():
    batch = read(
        (f"post.{OTHER}", b"{not json"),
        (f"post.{OTHER}.inputs", {}),
        (f"patch.{OTHER}.outputs", {}),
        ("attachment.nobody.file", b"x"),
        (f"feedback.{FEEDBACK}", {"score": 1}),
        ("greeting", b"hello"),
        (f"post.{RUN}", {}),
    )
    assert [run.id for run in batch.runs] == [RUN]
    assert {each.record for each in batch.rejections} == {
        f"post.{OTHER}",
        f"patch.{OTHER}",
        "attachment.nobody.file",
        f"feedback.{FEEDBACK}",
        "greeting",
    }


def test_a_body_that_is_cut_short_is_invalid():
    body = multipart((f"post.{RUN}", {}), (f"post.{OTHER}", {}))
    for length in range(len(body) - len(b"\r\n")):
        with pytest.raises(Invalid, match="cut short"):
            read_multipart(body[:length], MULTIPART)


def test_the_content_type_must_name_a_boundary():
    with pytest.raises(Invalid, match="with a boundary"):
        read_multipart(b"{}", "application/json")


def test_a_preamble_a_quoted_boundary_and_a_bare_name():
    body = b"ignored\r\n--a b\r\ncontent-disposition: form-data; name=bare\r\n\r\nx\r\n--a b--"
    [part] = parts(body, 'multipart/form-data; Boundary="a b"; charset=utf-8')
    assert (part.name, part.content, part.content_type) == (
        "bare",
        b"x",
        "application/octet-stream",
    )


NAMES = st.text("ab.-=;é退 ", min_size=1, max_size=8)
CONTENTS = st.lists(st.sampled_from([b"\r\n", b"\r", b"--", b"x", b"\xff"])).map(b"".join)


@given(st.lists(st.tuples(NAMES, st.none() | NAMES, CONTENTS), max_size=4))
def test_parts_reads_what_another_library_writes(files):
    fields = [(name, (filename, content, "text/plain")) for name, filename, content in files]
    found = parts(*encode_multipart_formdata(fields))
    assert [(part.name, part.content, part.content_type) for part in found] == [
        (name, content, "text/plain") for name, _, content in files
    ]


def test_too_many_parts_are_refused():
    with pytest.raises(TooLarge, match="200,000 parts"):
        read_multipart(b"--BOUNDARY\r\n\r\n" * 200_001 + b"--BOUNDARY--", MULTIPART)
