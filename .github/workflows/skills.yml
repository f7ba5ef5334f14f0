name: Skills
on: pull_request
permissions:
  contents: read
jobs:
  guard:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      # In your own repository, name this one instead: OWNER/git-skillopt@TAG
      - uses: ./
        with:
          max-calls: 1000
        env:
          OPENAI_API_KEY: ${{ secrets.OPENAI_API_KEY }}
