# 537 households over seven weeks: a column of stamps, then a column of kWh per quarter-hour for each meter.
#   gtb run examples/swiss_households.yaml --input FOLDER_WITH_THE_FILE
name: swiss_households
description: Smart meters of the R package ResidentialEnergyConsumption (CC BY-SA 4.0).
data:
  path: swiss_households.csv*
  timezone: Europe/Zurich
  country: CH
test: 2018-12-03..2018-12-16
