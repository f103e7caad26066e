name: train
channels: [conda-forge]
dependencies:
  - python=3.12
