prompt: Plan the edits for this draft.
rubric:
  - criterion: It finds the draft's worst problem, and puts that first
    weight: 3
  - criterion: Each edit quotes the words that it is about, and says what to put in their place
    weight: 3
  - criterion: It is a numbered list of at most five edits, and does not rewrite the draft
    weight: 1
