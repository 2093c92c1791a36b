load_from:
  - python_module:
      module_name: gtb_platform.definitions
      location_name: gtb_platform
