name: git skillopt
description: Check the skills that a pull request changes, and measure them against its base.
inputs:
  model:
    description: The model that does the tasks, such as openai:NAME. By default, the one in the base's .skillopt.toml.
    required: false
  max-calls:
    description: The cap on calls, for all changed skills together.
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
    - name: Check and compare
      shell: bash
      env:
        BASE: ${{ inputs.base }}
        MODEL: ${{ inputs.model }}
        MAX_CALLS: ${{ inputs.max-calls }}
      run: |
        : "${BASE:?run this on a pull request, or set the input called base}"
        if [ "$(git rev-parse --is-shallow-repository)" = true ]; then
          git fetch --quiet --unshallow origin "$BASE" "$(git rev-parse HEAD)"
        fi
        git skillopt fetch origin || echo "::warning::Some records could not be fetched, so evidence or rejections may be missing."

        flags=(--config-from "$BASE" --format markdown)
        checked=0 compared=0
        git skillopt check "$BASE..HEAD" "${flags[@]}" >>"$GITHUB_STEP_SUMMARY" || checked=$?
        echo >>"$GITHUB_STEP_SUMMARY"
        # Commands and endpoints come from the base, which the repository's owners have accepted.
        flags+=(--trust --skip-without-key ${MODEL:+"--model=$MODEL"} ${MAX_CALLS:+"--max-calls=$MAX_CALLS"})
        git skillopt compare --changed "$BASE" "${flags[@]}" >>"$GITHUB_STEP_SUMMARY" || compared=$?

        echo "check exited with $checked and compare with $compared. The job summary has the results."
        exit $((checked > compared ? checked : compared))
