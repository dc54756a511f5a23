import random
from dataclasses import asdict

from tests.learning.shop import TOPIC, UPSET
from tracejudge.learning.audit import Audit


def audits_until_failure(question, pairs, audit=None):
    audit = audit or Audit()
    for count, (student, judge) in enumerate(pairs, 1):
        audit = Audit(**asdict(audit)).after(question, 0.95, student, judge)
        if audit.failed:
            return count
    return None


def agreeing(share, count, rng):
    return ((0, int(rng.random() > share)) for _ in range(count))


def test_a_student_that_keeps_its_target_is_left_alone():
    rng = random.Random(0)
    assert not any(audits_until_failure(TOPIC, agreeing(0.97, 300, rng)) for _ in range(10))


def test_a_fall_is_seen_soon_however_long_the_good_record():
    rng, veteran = random.Random(0), Audit()
    for _ in range(2000):
        veteran = veteran.after(TOPIC, 0.95, 0, 0)
    delays = [audits_until_failure(TOPIC, agreeing(0.75, 200, rng), veteran) for _ in range(30)]
    assert sum(delays) / 30 < 40


def test_missing_a_rare_yes_fails_although_agreement_is_98_percent():
    stream = [(1, 0 if row % 50 == 0 else 1) for row in range(300)]
    assert audits_until_failure(TOPIC, stream) is None
    assert audits_until_failure(UPSET, stream) == 201


def test_declining_is_neither_an_answer_nor_a_miss():
    audit = Audit().after(UPSET, 0.95, None, 0)
    assert audit == Audit()
