load_from:
  - python_module: gtb_platform.definitions
