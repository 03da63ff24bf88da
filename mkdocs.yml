site_name: retigrade
site_description: Grade colour photographs of the retina, and train graders on your own.
copyright: Research software, not a medical device.
use_directory_urls: false # so that the built site also opens from a folder, without a server
exclude_docs: images/README.md

theme:
  name: readthedocs
  highlightjs: false # which would be fetched from the internet
extra_css: [site.css]

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - toc: { permalink: true }
  - pymdownx.snippets: { base_path: !relative $config_dir, check_paths: true }

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            heading_level: 3
            members_order: source
            separate_signature: true
            show_bases: false
            show_root_heading: true
            show_signature_annotations: true
            show_source: false

nav:
  - Start: index.md
  - Walk-throughs: [clinic.md, research.md]
  - Screening: [grading.md, patients.md, lesions.md, maps.md, reports.md]
  - The station: [review.md, accounts.md, dicom.md, api.md, record.md, Security: security.md]
  - Your own data: [labels.md, validation.md, training.md]
  - Bundled models: [model-dr.md, model-lesions.md, model-diseases.md, model-gate.md, data.md]
  - The papers: [pytsord.md, satformer.md, reproduce.md, claims.md]
  - Look-up: [glossary.md, python.md, formats.md]
