# A road network. Copy this beside your data, change the names, and run it:
#   ge-spatial run roads.yml
name: roads
source: deliveries/roads.gpkg
id: link_id
suite: roads
expectations:
  - type: expect_fill_rate_to_not_decline
    applies_when:
      max_speed: road_class != 'footway'
    sentinels:
      max_speed: [0, -1]
