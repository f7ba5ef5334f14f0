- id: skillopt-check
  name: git skillopt check
  description: Stop invalid skills, secrets and rejected edits in the commits that are pushed.
  entry: hooks/build-and-run check
  language: script
  stages: [pre-push]
  pass_filenames: false
  always_run: true
  minimum_pre_commit_version: 3.2.0
- id: skillopt-lint
  name: git skillopt lint
  description: Check every skill against the Agent Skills rules.
  entry: hooks/build-and-run lint
  language: script
  stages: [pre-commit]
  pass_filenames: false
  files: (^|/)(SKILL|CLAUDE|AGENTS|GEMINI)\.md$
  minimum_pre_commit_version: 3.2.0
