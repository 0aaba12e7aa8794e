name: napari-sna
display_name: Nested Aggregation
categories: [Segmentation, Image Processing, Measurement]
contributions:
  commands:
    - id: napari-sna.objects
      title: Objects
      python_name: napari_sna.plugin.widgets.objects:ObjectsWidget
    - id: napari-sna.segment
      title: Segment
      python_name: napari_sna.plugin.widgets.segment:SegmentWidget
    - id: napari-sna.distance_map
      title: Distance map
      python_name: napari_sna.plugin.widgets.distances:DistanceWidget
    - id: napari-sna.classes
      title: Colour classes
      python_name: napari_sna.plugin.widgets.classes:ClassesWidget
    - id: napari-sna.unwrap
      title: Unwrap and DEM
      python_name: napari_sna.plugin.widgets.unwrap:UnwrapWidget
    - id: napari-sna.read
      title: Open a microscopy file, a raster or a saved hierarchy
      python_name: napari_sna.plugin.files:get_reader
    - id: napari-sna.write_image
      title: Save an image as a raster
      python_name: napari_sna.plugin.files:write_image
    - id: napari-sna.write_labels
      title: Save labels as a raster
      python_name: napari_sna.plugin.files:write_labels
    - id: napari-sna.write_hierarchy
      title: Save a hierarchy or objects
      python_name: napari_sna.plugin.files:write_hierarchy
    - id: napari-sna.coffee
      title: Open the coffee sample
      python_name: napari_sna.plugin.samples:load_coffee
    - id: napari-sna.astronaut
      title: Open the astronaut sample
      python_name: napari_sna.plugin.samples:load_astronaut
    - id: napari-sna.coins
      title: Open the coins sample
      python_name: napari_sna.plugin.samples:load_coins
    - id: napari-sna.tissue
      title: Open the tissue sample
      python_name: napari_sna.plugin.samples:load_tissue
    - id: napari-sna.nuclei
      title: Open the nuclei sample
      python_name: napari_sna.plugin.samples:load_nuclei
    - id: napari-sna.glossy
      title: Open the glossy objects sample
      python_name: napari_sna.plugin.samples:load_glossy
    - id: napari-sna.bands
      title: Open the colour bands sample
      python_name: napari_sna.plugin.samples:load_bands
    - id: napari-sna.mountains
      title: Open the interferogram sample
      python_name: napari_sna.plugin.samples:load_mountains
  readers:
    # napari goes by the name alone, and asks which reader to use where two match. So a TIFF is
    # claimed only under the names that radar processors give.
    - command: napari-sna.read
      filename_patterns: [
        "*.sna", "*.czi", "*.nd2", "*.lif", "*.nii", "*.nii.gz", "*.grd", "*.nc", "*.hgt",
        "*.int", "*.unw", "*.diff", "*.flat", "*.cor", "*.coh", "*.cc", "*.dem", "*.conncomp",
        "*.geo", "*.wgs84", "*.img", "*.dim", "*.hdr", "*.rsc", "*.vrt", "*.par", "*_par", "*.*.xml",
        "*.int.tif", "*.unw.tif", "*.cor.tif", "*.cc.tif", "*.dem.tif", "*.conncomp.tif",
        "*.geo.*.tif", "*_ifg.tif", "*_unw.tif", "*_cc.tif", "*_wrapped_phase.tif",
        "*_unw_phase.tif", "ifg_*.tif", "phi_*.tif", "coh_*.tif",
      ]
  writers:
    - command: napari-sna.write_image
      display_name: GeoTIFF, NIfTI or OME-Zarr
      layer_types: [image]
      filename_extensions: [.tif, .tiff, .nii, .nii.gz, .zarr]
    - command: napari-sna.write_labels
      display_name: GeoTIFF, NIfTI or OME-Zarr
      layer_types: [labels]
      filename_extensions: [.tif, .tiff, .nii, .nii.gz, .zarr]
    - command: napari-sna.write_hierarchy
      display_name: Hierarchy or objects
      layer_types: [labels]
      filename_extensions: [.sna]
  widgets:
    - command: napari-sna.objects
      display_name: Objects
    - command: napari-sna.segment
      display_name: Segment
    - command: napari-sna.distance_map
      display_name: Distance map
    - command: napari-sna.classes
      display_name: Colour classes
    - command: napari-sna.unwrap
      display_name: Unwrap and DEM
  menus:
    napari/layers/transform:
      - command: napari-sna.unwrap
    napari/layers/segment:
      - command: napari-sna.objects
      - command: napari-sna.segment
      - command: napari-sna.classes
    napari/layers/filter:
      - command: napari-sna.distance_map
  sample_data:
    - command: napari-sna.nuclei
      key: nuclei
      display_name: Nuclei
    - command: napari-sna.coffee
      key: coffee
      display_name: Coffee cup
    - command: napari-sna.astronaut
      key: astronaut
      display_name: Astronaut
    - command: napari-sna.coins
      key: coins
      display_name: Coins
    - command: napari-sna.tissue
      key: tissue
      display_name: Stained tissue
    - command: napari-sna.glossy
      key: glossy
      display_name: Glossy objects
    - command: napari-sna.bands
      key: bands
      display_name: Colour bands
    - command: napari-sna.mountains
      key: mountains
      display_name: Interferogram of mountains
