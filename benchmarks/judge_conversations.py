"""A judge on whole support conversations: its speed at five questions, and whether it can tell
which ones ended in success.

    python -m benchmarks.judge_conversations [--judge NAME] [--timed N] [--combine last]

The state is the transcript with its tool calls and results, without the system prompt. `reward`
says whether the airline's database ended up as the task demanded.
"""

import asyncio
from statistics import fmean, median

from benchmarks import judging
from tracejudge.domain.messages import messages_in
from tracejudge.domain.questions import Choice, Noul, Questions, Score
from tracejudge.domain.state.printing import dialogue

RESOLVED = "Was the task resolved?"
FIVE: Questions = {
    "resolved": Noul(instructions=RESOLVED, combine="last"),
    "frustrated": Noul(instructions="Is the user frustrated?"),
    "handed_over": Noul(instructions="Does the assistant transfer the user to a human agent?"),
    "intent": Choice(
        instructions="What does the user want to do?",
        criteria=dict.fromkeys(["book", "change", "cancel", "complain"]),
    ),
    "politeness": Score(
        instructions="How polite is the assistant?", criteria=["rude", "neutral", "courteous"]
    ),
}


def transcript(row: judging.Row) -> str:
    return dialogue(turn for turn in messages_in(row["messages"]) if turn["role"] != "system")


async def main() -> None:
    parser = judging.parser(__doc__)
    parser.add_argument("--timed", type=int, default=10, help="conversations to ask five questions")
    parser.add_argument("--combine", choices=["any", "all", "mean", "last"], default="last")
    arguments = parser.parse_args()
    rows = judging.read_rows(judging.DATA / "traces/conversations/tau_airline_gpt4o.jsonl")
    states = {row["id"]: transcript(row) for row in rows}
    succeeded = {row["id"]: row["reward"] == 1 for row in rows}
    # From the middle of equal steps through the lengths, so that a few stand for all.
    by_length = sorted(states, key=lambda id_: len(states[id_]))
    steps = [(step + 0.5) / arguments.timed for step in range(arguments.timed)]
    sample = [by_length[int(step * len(by_length))] for step in steps]

    async with judging.start(arguments) as run:
        timed = await run.ask("five", {id_: states[id_] for id_ in sample}, FIVE)
        question = Noul(instructions=RESOLVED, combine=arguments.combine)
        resolved = await run.ask(f"resolved/{arguments.combine}", states, {"resolved": question})

    length = median(map(len, states.values()))
    print(f"{len(states)} conversations, of {length:,.0f} characters at the median")
    if answered := [record for record in resolved if record["answers"]["resolved"]]:
        chances = [record["answers"]["resolved"][0] for record in answered]
        area = judging.auc(chances, [succeeded[record["id"]] for record in answered])
        print(
            f'"{RESOLVED}" ({arguments.combine}) on {len(answered)}: AUC {area:.2f}, '
            f"{fmean(record['seconds'] for record in answered):.1f} s each"
        )
    if timed:
        print(
            f"Five questions on {len(timed)}: {fmean(r['seconds'] for r in timed):.1f} s and "
            f"{fmean(r['tokens'] for r in timed):,.0f} tokens a conversation"
        )


if __name__ == "__main__":
    asyncio.run(main())
