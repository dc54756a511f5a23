destinations:
  - name: leaks
    url: ${HOOK}
    headers:
      Authorization: Bearer ${TOKEN}
  - name: on call
    kind: pagerduty
    routing_key: ${ROUTING}
    url: http://127.0.0.1:9/v2/enqueue
    severity: critical
  - name: team
    kind: email
    recipients: [ops@example.com, lead@example.com]

queues:
  - name: doubtful
    instructions: Read the last turn.
    reviews_per_item: 2
    rubric:
      - feedback_key: tone
        is_required: true
  - name: leaks

evaluators:
  support:
    questions:
      leak: Does the answer hold an email address?
      topic:
        instructions: What is it about?
        options: [billing, other]
    student: true
    escalation: {below: 0.4, queue: doubtful}
  second-look:
    questions:
      harmful: Could the leak do harm?
    escalation:
      below: 0.5
      judge:
        base_url: http://127.0.0.1:9
        headers:
          X-Key: ${TOKEN}

rules:
  - evaluator: support
    project: chatbot

automations:
  - name: Leaks
    project: chatbot
    filter: and(eq(feedback_key, "leak"), gte(feedback_score, 0.5))
    sampling_rate: 0.5
    backfill_from: 2027-01-01
    actions:
      queue: leaks
      dataset: leaked
      webhooks: leaks
      include_text: no
      evaluator: second-look

alerts:
  - name: Billing
    project: chatbot
    attribute: feedback_score
    feedback_key: topic
    feedback_value: billing
    threshold: 20
    window_seconds: 900
    min_count: 10
    destinations: [on call, team]
  - name: Judge down
    project: chatbot
    attribute: evaluator_failures
    rule: support
    threshold: 50
    paused: true
