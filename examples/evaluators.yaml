# tracejudge apply evaluators.yaml
evaluators:
  turn:
    state: |-
      User: {{human_ai_pairs.last.human}}
      Assistant: {{human_ai_pairs.last.ai}}
    questions:
      topic:
        instructions: What is the user's message about?
        options: [an order, a refund, thanks, something else]

  conversation:
    state: "{{human_ai_pairs}}"
    questions:
      satisfied: Is the user satisfied at the end?

rules:
  - evaluator: turn
    project: examples

  - evaluator: conversation
    project: examples
    threads: true
    idle_seconds: 5
