# A GitHub Actions workflow for a repository that holds a multica.toml and its scenarios. It needs no secret.
# Copy it to .github/workflows/, and set the variable MULTICA_LOCAL to what pip should install: a wheel or a git URL.
name: Agents
on: [push, pull_request]

jobs:
  scenarios:
    runs-on: ubuntu-22.04 # later images restrict the user namespaces that the tools' sandboxes need
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with: { python-version: "3.12" }
      - name: Install
        run: |
          pip install "${{ vars.MULTICA_LOCAL }}"
          sudo apt-get update && sudo apt-get install -y bubblewrap
          npm install -g @anthropic-ai/claude-code @openai/codex
      - name: With stand-ins
        run: multica-local test . --junit reports/stand-ins.xml
      - name: With the real tools
        run: multica-local test . --real-tools --junit reports/real-tools.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with: { name: reports, path: reports }
