site_name: uijax
site_description: Identification of dynamical systems with uncertain inputs, in JAX
theme:
  name: readthedocs
validation:
  omitted_files: warn
  anchors: warn
  unrecognized_links: warn
nav:
  - Home: index.md
  - Getting started:
      - Which function fits my problem: choosing.md
      - Tutorial: tutorial.md
      - Coming from MATLAB: matlab.md
  - Guides:
      - Using a fit: results.md
      - Occupancy from CO2: occupancy.md
      - Composing with JAX: composition.md
      - Batches, studies and devices: studies.md
  - Reference:
      - The interface: interface.md
      - The command line: command-line.md
      - Data files: files.md
  - Background:
      - The model and its mathematics: model.md
      - The papers' algorithms: algorithms.md
      - The papers, reproduced: reproductions.md
      - Benchmarks: benchmarks.md
