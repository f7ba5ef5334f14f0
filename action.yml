name: git skillopt
description: Mark the stale lines of CLAUDE.md, AGENTS.md and skills, and measure the edits of a pull request against its base.
inputs:
  model:
    description: The model that does the tasks, such as openai:NAME. By default, the one in the base's .skillopt.toml.
    required: false
  max-calls:
    description: The cap on calls, for all changed skills together.
    required: false
  fail-on-stale:
    description: Set it to true to fail on a stale line that .skillopt-baseline.json lacks. By default it is only marked.
    required: false
  base:
    description: The commit to compare with, and to take the config and the tasks from.
    default: ${{ github.event.pull_request.base.sha }}
runs:
  using: composite
  steps:
    - name: Install git skillopt
      shell: bash
      run: command -v git-skillopt || (cd "$GITHUB_ACTION_PATH" && cargo install --locked --path .)
    - name: Audit, check and compare
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        BASE_OF_EVENT: ${{ github.event.pull_request.base.sha }}
        MODEL: ${{ inputs.model }}
        FAIL_ON_STALE: ${{ inputs.fail-on-stale }}
        MAX_CALLS: ${{ inputs.max-calls }}
      run: |
        : "${BASE:?run this on a pull request, or set the input called base}"
        if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
          git fetch --quiet --unshallow origin "$BASE" "$(git rev-parse HEAD)"
        fi
        # The merge that is checked out may be onto a newer commit than the event names.
        if [[ $BASE == "${BASE_OF_EVENT:-}" && ${GITHUB_REF:-} == refs/pull/*/merge && $(git rev-parse HEAD) == "${GITHUB_SHA:-}" ]]; then
          BASE=$(git rev-parse HEAD^1)
        fi
        git skillopt fetch origin || echo "::warning::Some records could not be fetched, so evidence or rejections may be missing."

        audited=0
        git skillopt audit --format github || audited=$?
        git skillopt audit --format markdown >>"$GITHUB_STEP_SUMMARY" 2>/dev/null || true
        echo >>"$GITHUB_STEP_SUMMARY"

        flags=(--config-from "$BASE" --format markdown)
        checked=0 compared=0
        git skillopt check "$BASE..HEAD" "${flags[@]}" >>"$GITHUB_STEP_SUMMARY" || checked=$?
        echo >>"$GITHUB_STEP_SUMMARY"
        # Commands and endpoints come from the base, which the repository's owners have accepted.
        flags+=(--trust --skip-without-key ${MODEL:+"--model=$MODEL"} ${MAX_CALLS:+"--max-calls=$MAX_CALLS"})
        git skillopt compare --changed "$BASE" "${flags[@]}" >>"$GITHUB_STEP_SUMMARY" || compared=$?

        echo "audit exited with $audited, check with $checked and compare with $compared. The job summary has the results."
        if [ "$FAIL_ON_STALE" = true ] && [ "$audited" -gt "$checked" ]; then checked=$audited; fi
        exit $((checked > compared ? checked : compared))
