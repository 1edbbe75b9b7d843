# Weekly land parcels. Copy this beside your data, change the names, and run it:
#   ge-spatial run cadastre.yml
name: parcels
source: deliveries/parcels.gpkg
id: parcel_id
retirements: deliveries/retired.csv  # parcels known to be split, merged or closed
suite: cadastre
expectations:
  - type: expect_drop_rate_residue_to_be_low
    max_rate: 0  # a parcel never goes without a record
