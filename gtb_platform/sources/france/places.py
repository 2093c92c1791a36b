"""The 12 mainland regions and the 40 mainland SYNOP stations, with latitude and longitude in degrees."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gtb_platform.panel import Array


class Place(NamedTuple):
    code: int
    """INSEE code of a region, WMO number of a station."""
    name: str
    latitude: float
    longitude: float


def coordinates(places: Sequence[Place]) -> Array:
    return np.array([(place.latitude, place.longitude) for place in places])


REGIONS = (
    Place(11, "Île-de-France", 48.857, 2.352),  # Paris
    Place(24, "Centre-Val de Loire", 47.903, 1.909),  # Orléans
    Place(27, "Bourgogne-Franche-Comté", 47.322, 5.041),  # Dijon
    Place(28, "Normandie", 49.443, 1.100),  # Rouen
    Place(32, "Hauts-de-France", 50.629, 3.057),  # Lille
    Place(44, "Grand Est", 48.573, 7.752),  # Strasbourg
    Place(52, "Pays de la Loire", 47.218, -1.554),  # Nantes
    Place(53, "Bretagne", 48.117, -1.678),  # Rennes
    Place(75, "Nouvelle-Aquitaine", 44.838, -0.579),  # Bordeaux
    Place(76, "Occitanie", 43.605, 1.444),  # Toulouse
    Place(84, "Auvergne-Rhône-Alpes", 45.764, 4.836),  # Lyon
    Place(93, "Provence-Alpes-Côte d'Azur", 43.296, 5.370),  # Marseille
)

# Pinned, because recent files hold about 190 stations and a model needs the same ones in every year.
STATIONS = (
    Place(7005, "ABBEVILLE", 50.136, 1.834),
    Place(7015, "LILLE-LESQUIN", 50.570, 3.098),
    Place(7020, "PTE DE LA HAGUE", 49.725, -1.940),
    Place(7027, "CAEN-CARPIQUET", 49.180, -0.456),
    Place(7037, "ROUEN-BOOS", 49.383, 1.182),
    Place(7072, "REIMS-PRUNAY", 49.210, 4.155),
    Place(7110, "BREST-GUIPAVAS", 48.444, -4.412),
    Place(7117, "PLOUMANAC'H", 48.826, -3.473),
    Place(7130, "RENNES-ST JACQUES", 48.069, -1.734),
    Place(7139, "ALENCON", 48.446, 0.110),
    Place(7149, "ORLY", 48.717, 2.384),
    Place(7168, "TROYES-BARBEREY", 48.325, 4.020),
    Place(7181, "NANCY-OCHEY", 48.581, 5.960),
    Place(7190, "STRASBOURG-ENTZHEIM", 48.550, 7.640),
    Place(7207, "BELLE ILE-LE TALUT", 47.294, -3.218),
    Place(7222, "NANTES-BOUGUENAIS", 47.150, -1.609),
    Place(7240, "TOURS", 47.444, 0.727),
    Place(7255, "BOURGES", 47.059, 2.360),
    Place(7280, "DIJON-LONGVIC", 47.268, 5.088),
    Place(7299, "BALE-MULHOUSE", 47.614, 7.510),
    Place(7314, "PTE DE CHASSIRON", 46.047, -1.411),
    Place(7335, "POITIERS-BIARD", 46.594, 0.314),
    Place(7434, "LIMOGES-BELLEGARDE", 45.861, 1.175),
    Place(7460, "CLERMONT-FD", 45.787, 3.149),
    Place(7471, "LE PUY-LOUDES", 45.075, 3.764),
    Place(7481, "LYON-ST EXUPERY", 45.727, 5.078),
    Place(7510, "BORDEAUX-MERIGNAC", 44.831, -0.691),
    Place(7535, "GOURDON", 44.745, 1.397),
    Place(7558, "MILLAU", 44.118, 3.019),
    Place(7577, "MONTELIMAR", 44.581, 4.733),
    Place(7591, "EMBRUN", 44.566, 6.502),
    Place(7607, "MONT-DE-MARSAN", 43.910, -0.500),
    Place(7621, "TARBES-OSSUN", 43.188, 0.000),
    Place(7627, "ST GIRONS", 43.005, 1.107),
    Place(7630, "TOULOUSE-BLAGNAC", 43.621, 1.379),
    Place(7643, "MONTPELLIER", 43.577, 3.963),
    Place(7650, "MARIGNANE", 43.438, 5.216),
    Place(7661, "CAP CEPET", 43.079, 5.941),
    Place(7690, "NICE", 43.649, 7.209),
    Place(7747, "PERPIGNAN", 42.737, 2.873),
)
