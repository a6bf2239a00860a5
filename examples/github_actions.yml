# Save as .github/workflows/citations.yml. `answer_questions.py` stands for your own script, which answers a fixed set of
# questions and prints a record for each. Both runs are checked in one job, so by the same detector on the same machine.
name: Citations
on: pull_request
permissions:
  contents: read
jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.pull_request.base.sha }}
          path: base
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
          cache: pip
      - uses: actions/cache@v4
        with:
          path: |
            ~/.cache/huggingface
            ~/.cache/citetrace
          key: citetrace-${{ hashFiles('requirements.txt') }}
      - name: Install your requirements, with citetrace among them
        run: pip install -r requirements.txt
      - name: Answer the questions, before and after
        run: |
          (cd base && python answer_questions.py) > main.jsonl
          python answer_questions.py > branch.jsonl
      - name: Check both
        # A record that cannot be read makes `check` exit with 2. It is left to the gate, which counts it as an error.
        run: |
          citetrace check main.jsonl --keep-text -o old.jsonl || test -s old.jsonl
          citetrace check branch.jsonl --keep-text -o new.jsonl || test -s new.jsonl
      - name: Compare
        run: |
          citetrace diff old.jsonl new.jsonl -o diff.html
          citetrace diff old.jsonl new.jsonl -o diff.xml
          citetrace diff old.jsonl new.jsonl --fail-if-worse --format markdown >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: citations
          path: |
            diff.html
            diff.xml
            new.jsonl
