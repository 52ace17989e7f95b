site_name: fasthmm
site_description: Fast, exact hidden Markov models for Python
strict: true
theme:
  name: readthedocs
  highlightjs: false
  navigation_depth: 2
hooks: [scripts/manual_pages.py]
markdown_extensions: [toc: {permalink: true}]
validation:
  anchors: warn
  omitted_files: warn
plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [.]
          options:
            docstring_style: numpy
            docstring_options: {warnings: false}
            filters: ["!^_"]
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            show_bases: false
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false
nav:
  - Start: index.md
  - Models:
      - Fitting: fitting.md
      - Models and data: models.md
      - Families: families.md
      - Covariates: covariates.md
      - Markov chains: markov.md
  - For users of hmmlearn:
      - Estimators: estimators.md
      - Migrating: migration.md
      - Beyond hmmlearn: features.md
  - Under your own models:
      - Array functions: arrays.md
      - CRFs and PyTorch: backend.md
      - hmmlearn and librosa: adapters.md
  - Tagging:
      - The tagger: tagger.md
      - The command line: cli.md
      - Prose: prose.md
      - Records: records.md
      - Formats: formats.md
  - Speed:
      - Performance: performance.md
      - Tagger performance: tagger-performance.md
      - Long sequences and clusters: scale.md
      - Tracking: tracking.md
  - How it works: internals.md
  - Changelog: CHANGELOG.md
