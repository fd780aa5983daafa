site_name: steelyard
site_description: Classification where the class that matters is rare.
use_directory_urls: false # So that the built pages open from disk.

# No font and no repo_url: each would make a reader's browser contact another host.
theme:
  name: material
  font: false
  features: [content.code.copy, navigation.footer, navigation.sections]

# The menu is made from docs/index.md: Start, Paths, Guides and Reference.
hooks: [docs/navigation.py]
validation:
  omitted_files: warn # So that a strict build fails on a page that index.md leaves out.
  anchors: warn
exclude_docs: |
  *.py
  __pycache__/

markdown_extensions:
  - admonition
  - pymdownx.highlight
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_options:
              warn_unknown_params: false
            docstring_section_style: list
            filters: ["!^_"]
            heading_level: 1
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_source: false
