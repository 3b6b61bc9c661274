"""Invents the tutorial's incidents: python make_incidents.py DIRECTORY"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

random = np.random.default_rng(0)
city = np.array([52.48, -1.90])
spots = city + random.normal(0, 0.02, (9, 2))

for number, day in enumerate(pd.date_range("2026-03-01", periods=10)):
    # The first hot spot cools after three days, and the last flares up after seven.
    active = spots[int(number >= 3) : 8 + (number >= 7)]
    at_spots = active.repeat(30, axis=0) + random.normal(0, 0.0005, (30 * len(active), 2))
    places = np.vstack([at_spots, city + random.normal(0, 0.03, (300, 2))]).round(6)
    times = day + pd.to_timedelta(random.integers(24 * 60, size=len(places)), "min")
    incidents = pd.DataFrame(
        {
            "Time": times.strftime("%d %b %Y %H:%M"),
            "Kind": random.choice(["theft", "damage"], len(places)),
            "Latitude": places[:, 0],
            "Longitude": places[:, 1],
        }
    )
    path = Path(sys.argv[1], f"day={day:%Y-%m-%d}", "incidents.csv")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("Invented incidents\n" + incidents.to_csv(sep=";", decimal=",", index=False))
