evaluators:
  personal-data:
    template: personal-data

  support:
    state: |
      Customer: {{question}}
      Agent: {{answer}}
    variables:
      question: input.question
      answer: output.answer
    mask: [email, card]
    questions:
      polite: Is the agent polite?
      resolved:
        instructions: Did the agent solve the customer's problem?
        yes: It is solved, or the customer knows what to do next.
        no: It is not.
      topic:
        instructions: What is the question about?
        options:
          billing: Invoices, refunds and prices.
          delivery: Where an order is.
          other: Anything else.
      effort:
        instructions: How much work is left for the customer?
        levels: [none, a little, a lot]

  frustration:
    template: frustration

rules:
  - evaluator: personal-data
    project: chatbot

  - evaluator: support
    project: chatbot
    filter: and(eq(is_root, true), has(tags, "production"))
    sampling_rate: 0.25
    backfill_from: 2027-01-01

  - evaluator: frustration
    project: chatbot
    threads: true
    idle_seconds: 120
    paused: true
