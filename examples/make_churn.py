"""Write churn.csv and churn-later.csv: generated subscriptions, of which about one in twenty ends."""

import csv
import math
import random
from pathlib import Path

chance = random.Random(0)


def subscription(number: int, prices_rose: bool) -> dict[str, object]:
    contract = chance.choices(["monthly", "yearly", "two-year"], [50, 30, 20])[0]
    months = 1 + int(chance.expovariate(1 / 26))
    calls = chance.choices(range(6), [52, 23, 11, 7, 4, 3])[0]
    bill = round(chance.lognormvariate(3.8, 0.4), 2)
    payment = chance.choices(["card", "direct debit", "invoice"], [45, 35, 20])[0]
    logins = int(chance.expovariate(1 / 12))
    log_odds = {"monthly": -4.45, "yearly": -5.6, "two-year": -6.2}[contract]
    log_odds += 1.7 * (months <= 6) + 2.0 * (calls >= 3) + 1.3 * (logins <= 2) + 0.7 * (payment == "invoice")
    if bill > 65:
        log_odds += 2.4 if prices_rose else 0.9
    return {
        "account id": f"A{number:05}",
        "contract": contract,
        "months": months,
        "bill": bill,
        "payment": payment,
        "support calls": calls,
        "logins": logins if chance.random() < 0.96 else "",
        "region": chance.choice(["north", "east", "south", "west"]),
        "left": "yes" if chance.random() < 1 / (1 + math.exp(-log_odds)) else "no",
    }


def write(name: str, rows: list[dict[str, object]]) -> None:
    with Path(__file__).with_name(name).open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


write("churn.csv", [subscription(number, prices_rose=False) for number in range(1, 6001)])
# Later, those with large bills leave more often.
write("churn-later.csv", [subscription(number, prices_rose=True) for number in range(6001, 9001)])
