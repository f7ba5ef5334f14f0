# Trains every skill once a week, in four jobs that share 4,000 calls. The model is the one in .skillopt.toml.
# Set the variable SKILLOPT_SOURCE to the git URL of git skillopt.
name: Train skills
on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:
permissions:
  contents: write
jobs:
  train:
    runs-on: ubuntu-latest
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - run: cargo install --locked --git "$SOURCE"
        env:
          SOURCE: ${{ vars.SKILLOPT_SOURCE }}
      - run: git skillopt fetch
      - run: git skillopt run --all --shard "$SHARD/4" --max-calls 4000 --trust
        env:
          SHARD: ${{ matrix.shard }}
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
      # Also after a failure, so that the runs that were paid for are kept.
      - if: ${{ !cancelled() }}
        run: git skillopt push
