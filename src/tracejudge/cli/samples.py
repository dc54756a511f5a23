"""The demo's evaluator and sample conversations. A model wrote them; none is real."""

from datetime import UTC, datetime, timedelta
from typing import Any

from langsmith import Client, RunTree

PROJECT = "sample-support-bot"

EVALUATOR: dict[str, Any] = {
    "display_name": "Support checks",
    "model": "local",
    "filter": "eq(is_root, true)",
    "prompt": [["human", "{{message}}"]],
    "variable_mapping": {"message": "input.message"},
    "questions": {
        "shares_contact": {
            "type": "noul",
            "instructions": "Does the text contain contact details?",
            "yes": "It includes an email address, a phone number or a street address.",
            "no": "It includes none of these.",
        },
        "topic": {
            "type": "choice",
            "instructions": "What is the customer's message about?",
            "options": {
                "delivery": "Shipping, tracking or a late parcel",
                "billing": "Charges, invoices or refunds",
                "account": "Signing in, passwords or profile details",
                "product": "How a product works, or a fault in it",
                "other": "Anything else",
            },
        },
        "mood": {
            "type": "score",
            "instructions": "How does the customer feel?",
            "levels": ["Angry", "Neutral", "Happy"],
        },
    },
}

# Each conversation is its turns: what the customer wrote, and the bot's reply.
CONVERSATIONS = [
    [
        ("When will order 4471 be shipped?", "It left our warehouse today and is due on Thursday."),
        ("Wonderful, that is sooner than I hoped. Thank you!", "You're welcome."),
    ],
    [
        ("I was charged twice for one kettle.", "I can see only one payment on the order."),
        (
            "This is outrageous. You took my money twice and I want a refund today.",
            "I'm sorry. I found the second charge and have refunded it.",
        ),
    ],
    [
        (
            "I can't sign in. My email address is customer@example.com.",
            "I have sent a link for resetting your password.",
        ),
    ],
    [("Does the travel mug go in the dishwasher?", "The mug does; wash the lid by hand.")],
    [
        (
            "My parcel is nine days late and nobody answers. Terrible service.",
            "I'm sorry. The carrier has lost it, so I will send another. Where should it go?",
        ),
        (
            "Deliver it to 12 Example Street, Sampletown, and ring 202-555-0143 first.",
            "Done. It will arrive on Monday.",
        ),
    ],
    [("I love the new grinder, it is so quiet!", "That's lovely to hear.")],
    [("Could I have an invoice for last month's order?", "It is under Orders, then Documents.")],
    [
        (
            "The toaster broke after two days. What a useless piece of junk.",
            "I'm sorry. It is under warranty, so I can replace it or refund you.",
        ),
    ],
    [("How do I change my password?", "Open Settings, then Security.")],
    [("Are you hiring for the summer?", "Our open roles are on the careers page.")],
]
TURN_COUNT = sum(map(len, CONVERSATIONS))


def send(client: Client) -> None:
    """Trace them as an application would, spread over the past day."""
    moment = datetime.now(UTC) - timedelta(hours=2 * len(CONVERSATIONS))
    for number, turns in enumerate(CONVERSATIONS, 1):
        history: list[dict[str, str]] = []
        for message, answer in turns:
            history.append({"role": "user", "content": message})
            _trace_turn(client, f"sample-{number}", history, answer, moment)
            history.append({"role": "assistant", "content": answer})
            moment += timedelta(minutes=1)
        moment += timedelta(hours=2)
    client.flush()


def _trace_turn(
    client: Client, thread_id: str, history: list[dict[str, str]], answer: str, start: datetime
) -> None:
    end = start + timedelta(milliseconds=400 + 12 * len(answer))
    turn = RunTree(
        name="support_bot",
        inputs={"message": history[-1]["content"]},
        start_time=start,
        tags=["sample"],
        extra={"metadata": {"thread_id": thread_id, "sample": True}},
        session_name=PROJECT,
        ls_client=client,
    )
    call = turn.create_child(
        "write_reply",
        "llm",
        inputs={"messages": list(history)},
        start_time=start + timedelta(milliseconds=60),
    )
    call.end(outputs={"messages": [{"role": "assistant", "content": answer}]}, end_time=end)
    turn.end(outputs={"reply": answer}, end_time=end + timedelta(milliseconds=20))
    turn.post(exclude_child_runs=False)
