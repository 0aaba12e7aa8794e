"""The subcommands of `sna`.

They import `pipelines` inside functions, so that ``--help`` does not load the file formats.
"""
