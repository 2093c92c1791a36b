# GEFCom2012's load track as published: 20 zones, a row a day, and 11 weather stations not matched to zones.
#   gtb run examples/gefcom2012.yaml --input FOLDER_WITH_THE_TWO_FILES
name: gefcom2012
description: Hourly load of 20 US zones (Hong, Pinson and Fan, GEFCom2012).
data:
  # The patterns take the files zipped or not.
  path: Load_history.csv*
  node: zone_id
  # Measured temperatures, so the scores assume a perfect weather forecast.
  known_ahead: [temperature]
  weather:
    path: temperature_history.csv*
    node: station_id
  # No time zone: the place is not disclosed and every day has 24 values, so the stamps stay as they are.
  country: US
# The last 365 whole days. The history stops on the morning of 30 June 2008.
test: 2007-07-01..2008-06-29
