# A new slice every day. Copy this beside your data, change the names, and run it:
#   ge-spatial run feed.yml --published-at 2027-01-04
name: trips
source: deliveries/trips.parquet
suite: feed
expectations:
  - type: expect_delivery_to_be_recent
    max_age_days: 2
