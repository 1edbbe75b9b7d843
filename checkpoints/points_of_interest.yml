# Shops, schools and the like. Copy this beside your data, change the names, and run it:
#   ge-spatial run points_of_interest.yml
name: places
source: deliveries/places.geojson
id: place_id
suite: points_of_interest
expectations:
  - type: expect_rows_to_be_filtered_out
    condition: status = 'closed'
  - type: expect_features_to_be_in_extent
    extent: [5.8, 47.2, 15.1, 55.1]  # west, south, east, north
