site_name: cbgym
theme:
  name: readthedocs
markdown_extensions:
  - pymdownx.highlight
  - pymdownx.superfences
validation:
  omitted_files: warn
  anchors: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            extensions: [scripts/reference_extensions.py]
            heading_level: 3
            show_root_heading: true
            show_root_full_path: false
            show_source: false
            merge_init_into_class: true
            members_order: source
            filters: ["!^_"]
            docstring_options:
              warn_missing_types: false
              warn_unknown_params: false
nav:
  - index.md
  - tutorial.md
  - running.md
  - Environments:
      - environments.md
      - tables.md
      - own-problem.md
      - rankings.md
      - rl.md
  - Agents:
      - agents.md
      - auto.md
      - models.md
      - own-agent.md
  - Experiments:
      - experiments.md
      - plots.md
      - studies.md
      - paper.md
      - best-arm.md
  - Teaching:
      - teaching.md
      - course.md
  - Real decisions:
      - bandit.md
      - clicks.md
      - ab-tests.md
      - logs.md
      - offline.md
      - service.md
      - production.md
  - Reference:
      - api.md
      - reproductions.md
      - benchmarks.md
      - architecture.md
