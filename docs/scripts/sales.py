"""Writes examples/sales.csv, a made-up table with the untidiness of a real export."""

import csv
import math
import random
from datetime import date, timedelta
from pathlib import Path

TABLE = Path(__file__).parents[2] / "examples" / "sales.csv"
HEADER = ("Customer ID", "Plan", "Spend", "Visits", "Complaints", "Closed on", "Churn")
PLANS = {"Basic": (20, 1.2), "Plus": (45, 0.0), "Pro": (90, -1.5)}
"""Each plan's usual monthly spend, and its effect on the log-odds of leaving."""


def customer(number: int, rng: random.Random) -> tuple[object, ...]:
    plan = rng.choice(list(PLANS))
    spend, risk = PLANS[plan]
    visits, complaints = rng.randrange(30), int(rng.expovariate(0.7))
    log_odds = 1.5 + risk - 0.35 * visits + 1.3 * complaints
    has_left = rng.random() < 1 / (1 + math.exp(-log_odds))
    closed = date(2024, 1, 1) + timedelta(rng.randrange(365))
    return (
        f"C{1000 + number}",
        rng.choices([plan, plan.lower(), f"{plan} "], [18, 1, 1])[0],
        f"${spend * rng.lognormvariate(0, 0.3):.2f}",
        rng.choices([visits, "N/A", ""], [48, 1, 1])[0],
        complaints,
        closed if has_left else "",
        "yes" if has_left else "no",
    )


if __name__ == "__main__":
    rng = random.Random(0)
    with TABLE.open("w", encoding="utf-8", newline="") as file:
        writer = csv.writer(file, lineterminator="\n")
        writer.writerow(["Made-up customers of an imaginary shop. No row is a real person."])
        writer.writerow(HEADER)
        writer.writerows(customer(number, rng) for number in range(500))
