import pytest

from tracejudge.domain.runs import Payload, Run
from tracejudge.domain.state import StateTemplate, Subject
from tracejudge.domain.state.masking import KINDS, mask

SECRETS = {
    "email": [
        "a@b.co",
        "first.o'neil+tag@mail.example.co.uk",
        "jürgen@bücher.de",
        "1234567890@qq.com",
    ],
    "phone": [
        *("+1 (415) 555-2671", "(415) 555-2671", "415-555-2671", "415.555.2671", "555-2671"),
        *("4155552671", "1-800-555-0199", "+442079460958", "020 7946 0958", "06 12 34 56 78"),
        *("06.12.34.56.78", "+49 (0)30 901820", "13812345678", "138 1234 5678", "010-65132255"),
        *("+91 98765 43210", "(11) 91234-5678", "+1.415.555.2671", "001-415-555-2671"),
    ],
    "card": [
        *("4111111111111111", "4111 1111 1111 1111", "5500-0000-0000-0004", "3782 822463 10005"),
        *("4222222222222", "501800000009", "6011 0009 9013 9424 009"),
    ],
}
FRAMES = [
    "{}",
    "Use {}.",
    "('{}')",
    r'{{"a": "x\n{}\n"}}',
    "请联系{}谢谢",
    "id:{},2",
    "2027-01-02 {}",
]


@pytest.mark.parametrize(("kind", "secret"), [(k, s) for k in SECRETS for s in SECRETS[k]])
def test_a_secret_is_masked_wherever_it_stands(kind, secret):
    for frame in FRAMES:
        assert mask(frame.format(secret), KINDS) == frame.format(f"[{kind}]")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("4111 1111 1111 1111 12 27", "[card] 12 27"),
        ("no 7 4111111111111111 5500000000000004", "no 7 [card] [card]"),
        ("415-555-2671 415-555-2672", "[phone] [phone]"),
        ("415-555-2671x12", "[phone]x12"),
        ("card_4111111111111111", "card_[card]"),
    ],
)
def test_numbers_side_by_side(text, expected):
    assert mask(text, KINDS) == expected


@pytest.mark.parametrize(
    "text",
    [
        *(
            "4111111111111112",
            "2027-01-02 10:30:15.123456",
            "02.01.2027",
            "2019-2024",
            "1798879200",
        ),
        *(
            "1798879200000",
            "192.168.100.200",
            "3.1415926535",
            "$1,234,567.89",
            "500-1000",
            "HAT123",
        ),
        *("12345678-1234-4234-8234-123456789012", "credit_card_4421486", "@name", "pkg@1.2.3"),
        *("1 2 3 4 5 6 7 8 9 10", "2021 2022 2023", "a1234567890b", "-73.9856644, 40.7484405"),
    ],
)
def test_other_text_is_left_alone(text):
    assert mask(text, KINDS) == text


@pytest.mark.parametrize(
    ("setting", "expected"),
    [(False, "a@b.co +14155552671"), (["phone"], "a@b.co [phone]"), (True, "[email] [phone]")],
)
def test_a_template_masks_what_it_is_told_to(setting, expected):
    payload = Payload(inputs={"text": "a@b.co +14155552671"})
    subject = Subject(Run(pk=1, id="r", project_pk=1, trace_id="t", payload=payload))
    assert StateTemplate(mask=setting).render(subject) == f"User: {expected}"
