# The hooks run the tools of the `dev` extra, from the active environment. `make lint` runs them all.
repos:
  - repo: local
    hooks:
      - id: ruff-check
        name: ruff check
        entry: ruff check
        language: system
        types_or: [python, pyi]
      - id: ruff-format
        name: ruff format
        entry: ruff format --diff
        language: system
        types_or: [python, pyi]
      - id: clang-format
        name: clang-format
        entry: clang-format --dry-run --Werror
        language: system
        types: [c++]
      - id: codespell
        name: codespell
        entry: codespell
        language: system
        types: [text]
      - id: numpydoc
        name: numpydoc
        entry: numpydoc lint
        language: system
        files: ^src/.*\.py$
      - id: import-linter
        name: import-linter
        entry: lint-imports
        language: system
        files: ^src/
        pass_filenames: false
      - id: mypy
        name: mypy
        entry: mypy
        language: system
        files: ^src/
        pass_filenames: false
