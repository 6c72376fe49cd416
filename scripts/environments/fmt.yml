# A current fmt, whose headers clang-tidy reads. The builds use the system's.
channels: [conda-forge]
dependencies:
  - fmt=12.2
