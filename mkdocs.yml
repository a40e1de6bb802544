site_name: Piton
site_description: A terminal coding agent whose every move is a checkpoint.
site_dir: build/site
hooks: [docs/hooks.py]
watch: [README.md, CONTRIBUTING.md, CHANGELOG.md]
exclude_docs: |
  *.py
  __pycache__/

theme:
  name: mkdocs
  color_mode: auto
  navigation_depth: 3

# With --strict, each of these fails the build.
validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

nav:
  - Home: index.md
  - Using it:
      - getting-started.md
      - using.md
      - settings.md
      - providers.md
      - sessions.md
      - debugger.md
      - walkthrough.md
      - context.md
      - voice.md
      - editors.md
      - troubleshooting.md
  - Safety:
      - approvals.md
      - jail.md
      - threat-model.md
  - What it can do:
      - tools.md
      - web.md
      - documents.md
      - extensions.md
      - mcp.md
      - teams.md
      - agents.md
  - From programs:
      - scripting.md
      - python-api.md
      - server.md
      - telemetry.md
  - Reference:
      - Commands and flags: reference/commands.md
      - Slash commands: reference/slash-commands.md
      - Tools: reference/tools.md
      - Settings: reference/settings.md
      - Events: reference/events.md
  - The project:
      - architecture.md
      - benchmarks.md
      - Contributing: CONTRIBUTING.md
      - Changelog: CHANGELOG.md
