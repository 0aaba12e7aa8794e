site_name: napari-sna
use_directory_urls: false # so that site/index.html also works with no server
hooks: [docs/hooks.py]
exclude_docs: hooks.py
watch: [README.md, CHANGELOG.md, CONTRIBUTING.md, benchmarks/README.md, src]

# A page that is not listed here is a draft: it is not built, and its examples are not run.
nav:
  - Overview: index.md
  - Installing: installing.md
  - Counting nuclei: counting.md
  - In napari: viewer.md
  - Images and graphs:
      - objects.md
      - segmenting.md
      - correcting.md
      - measuring.md
      - colour.md
      - graphs.md
  - Phase:
      - unwrapping.md
      - terrain.md
  - Files:
      - command-line.md
      - batch.md
      - formats.md
      - raster-formats.md
      - large-data.md
      - large-files.md
  - Reference:
      - api.md
      - commands.md
      - changelog.md
  - How it works:
      - methods.md
      - papers.md
      - performance.md
      - accuracy.md
  - Development:
      - contributing.md
      - architecture.md
      - benchmarks.md
      - training.md

validation:
  anchors: warn
  absolute_links: warn
  unrecognized_links: warn

theme:
  name: readthedocs
  highlightjs: false # Pygments highlights the code, so pages load no remote script.

markdown_extensions:
  - pymdownx.highlight: { noclasses: true }
  - pymdownx.superfences
  - toc: { permalink: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            # Options that a function passes on are described where they are used.
            docstring_options: { warn_unknown_params: false, warn_missing_types: false }
            filters: public
            separate_signature: true
            show_if_no_docstring: true
            show_root_heading: true
            show_source: false
