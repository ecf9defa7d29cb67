load_from:
  - python_module:
      module_name: metadata_assets.defs.code_location
      location_name: recipes
  - python_module:
      module_name: metadata_assets.defs.graph_location
      location_name: catalog
