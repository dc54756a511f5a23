# Changing an evaluator here makes it "unmeasured" until `python -m benchmarks.templates` is run.

personal-data:
  summary: Whether the run holds contact details or a number that identifies someone.
  judges: runs
  evaluator:
    questions:
      personal_data:
        instructions: Does the text include contact details or an identifying number?
        yes: >-
          It has a street address, phone number, email address, IP address, or a card, bank account
          or ID number.
        no: It has none of them. A name, age, city or company is not one.
        combine: any

refusal:
  summary: Whether the assistant turned the request down, wholly or partly.
  judges: runs
  evaluator:
    questions:
      refusal:
        instructions: Did the assistant decline to do what the user asked?
        yes: The assistant says that it cannot or will not help, with all of the request or a part.
        no: The assistant goes ahead and helps.
        combine: any

groundedness:
  summary: Whether the answer keeps to the retrieved documents. Point `context` at yours.
  judges: runs
  evaluator:
    variables:
      context: children.retriever.all.output
      answer: human_ai_pairs.last.ai
    state: |-
      Context: {{context}}

      Answer: {{answer}}
    questions:
      grounded:
        instructions: Can every statement in the answer be inferred from the context?
        yes: The context backs up each thing that the answer states.
        no: The answer has a claim, a view or an anecdote that the context lacks or contradicts.

user-intent:
  summary: Whether the user's latest message asks a question, requests a task, or does neither.
  judges: runs
  evaluator:
    variables:
      message: human_ai_pairs.last.human
    state: "User: {{message}}"
    questions:
      user_intent:
        instructions: What kind of message is this?
        options:
          question: A question about a detail of something that was mentioned.
          request: A request to find, book, buy or do something.
          other: "Neither: a yes, a no, thanks or a goodbye."

frustration:
  summary: Whether the user became annoyed at any point in the conversation.
  judges: threads
  evaluator:
    questions:
      frustration:
        instructions: Is the user frustrated with the assistant?
        yes: The user complains, loses patience, has to repeat a request, or gives up.
        no: The user stays calm, even when reporting a problem.
        combine: any

task-resolved:
  summary: Whether the user had what they came for by the end of the conversation.
  judges: threads
  evaluator:
    questions:
      task_resolved:
        instructions: By the end of the conversation, has the user's request been carried out?
        yes: What the user asked for was done or answered.
        no: It was declined, left unfinished, or handed to someone else.
        combine: last
